"""Linear algebra."""

from oarlock._C import matmul
from oarlock.tensor.linalg import norm

__all__ = ["matmul", "norm"]
