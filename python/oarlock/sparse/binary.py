"""Functions of two tensors, of which at least one is sparse."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.tensor._sparse import SparseTensor, checked_sparse


def add(x: SparseTensor, y: SparseTensor | Tensor, name: str | None = None) -> SparseTensor:
    """The sum of sparse tensors of one shape and format, stored wherever either has an entry.

    If x has dense axes, y may be a dense vector, which is added along the last axis of each entry.
    """
    return checked_sparse("add", x) + y


def subtract(x: SparseTensor, y: SparseTensor, name: str | None = None) -> SparseTensor:
    """The difference of sparse tensors, stored wherever either has an entry."""
    return checked_sparse("subtract", x) - y


def multiply(x: SparseTensor, y: SparseTensor | float, name: str | None = None) -> SparseTensor:
    """The stored values times a number, or the element-wise product of sparse tensors."""
    return checked_sparse("multiply", x) * y


def divide(x: SparseTensor, y: SparseTensor | float, name: str | None = None) -> SparseTensor:
    """The stored values over a number, or the element-wise quotient of sparse tensors.

    That stores every position, since 0 / 0 is NaN.
    """
    return checked_sparse("divide", x) / y


def is_same_shape(x: SparseTensor | Tensor, y: SparseTensor | Tensor) -> bool:
    """Whether two tensors, each sparse or dense, have one shape."""
    check_tensor("is_same_shape", x)
    check_tensor("is_same_shape", y, "y")
    return x.shape == y.shape


def mask_as(x: Tensor, mask: SparseTensor, name: str | None = None) -> SparseTensor:
    """The elements of a dense tensor at the positions that ``mask`` stores, in its format."""
    return SparseTensor(_C.sparse_mask_as(x, checked_sparse("mask_as", mask, "mask")._parts))


def matmul(x: SparseTensor | Tensor, y: SparseTensor | Tensor, name: str | None = None) -> Any:
    """The product of matrices, or of batches of one shape. It is sparse if both operands are."""
    if isinstance(y, SparseTensor) and not isinstance(x, SparseTensor):
        return y.__rmatmul__(x)
    return checked_sparse("matmul", x) @ y


def mv(x: SparseTensor, vec: Tensor, name: str | None = None) -> Tensor:
    """The product of a sparse matrix and a dense vector."""
    x = checked_sparse("mv", x)
    check_tensor("sparse.mv", vec, "vec")
    if (x.ndim, vec.ndim) != (2, 1):
        raise ValueError(f"sparse.mv: {x.shape} and {vec.shape} are not a matrix and a vector")
    return _C.sparse_times_dense(x._parts, vec)


def masked_matmul(
    x: Tensor, y: Tensor, mask: SparseTensor, name: str | None = None
) -> SparseTensor:
    """The product of dense matrices, computed only at the positions that ``mask`` stores."""
    parts = checked_sparse("masked_matmul", mask, "mask")._parts
    return SparseTensor(_C.sparse_masked_matmul(x, y, parts))
