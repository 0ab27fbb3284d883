"""Functions of three tensors."""

from __future__ import annotations

from typing import Any

from oarlock._C import Tensor
from oarlock.sparse.binary import matmul
from oarlock.tensor._sparse import SparseTensor


def addmm(
    input: SparseTensor | Tensor,
    x: SparseTensor,
    y: SparseTensor | Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Any:
    """``beta * input + alpha * matmul(x, y)``. Either ``input`` and y are sparse, or neither is."""
    product = matmul(x, y)
    if isinstance(input, SparseTensor) != isinstance(product, SparseTensor):
        raise TypeError("sparse.addmm: 'input' must be sparse if both factors are, and else dense")
    return input * beta + product * alpha
