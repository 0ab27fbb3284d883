"""Linear algebra."""

from oarlock._C import matmul
from oarlock._overloads import norm

__all__ = ["matmul", "norm"]
