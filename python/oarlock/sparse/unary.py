"""Functions of one sparse tensor."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.tensor._sparse import SparseTensor, checked_sparse


def sin(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The sine of each stored value."""
    return checked_sparse("sin", x)._mapped(_C.sin)


def tan(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The tangent of each stored value."""
    return checked_sparse("tan", x)._mapped(_C.tan)


def asin(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The inverse sine of each stored value."""
    return checked_sparse("asin", x)._mapped(_C.asin)


def atan(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The inverse tangent of each stored value."""
    return checked_sparse("atan", x)._mapped(_C.atan)


def sinh(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The hyperbolic sine of each stored value."""
    return checked_sparse("sinh", x)._mapped(_C.sinh)


def tanh(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The hyperbolic tangent of each stored value."""
    return checked_sparse("tanh", x)._mapped(_C.tanh)


def asinh(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The inverse hyperbolic sine of each stored value."""
    return checked_sparse("asinh", x)._mapped(_C.asinh)


def atanh(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The inverse hyperbolic tangent of each stored value."""
    return checked_sparse("atanh", x)._mapped(_C.atanh)


def sqrt(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The square root of each stored value."""
    return checked_sparse("sqrt", x)._mapped(_C.sqrt)


def square(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The square of each stored value."""
    return checked_sparse("square", x)._mapped(_C.square)


def log1p(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """log(1 + x) of each stored value."""
    return checked_sparse("log1p", x)._mapped(_C.log1p)


def abs(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The magnitude of each stored value."""
    return checked_sparse("abs", x)._mapped(_C.abs)


def expm1(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """exp(x) - 1 of each stored value."""
    return checked_sparse("expm1", x)._mapped(_C.expm1)


def isnan(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """Whether each stored value is NaN."""
    return checked_sparse("isnan", x)._mapped(_C.isnan)


def neg(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """The negative of each stored value."""
    return -checked_sparse("neg", x)


def deg2rad(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """From degrees to radians, for each stored value."""
    return checked_sparse("deg2rad", x)._mapped(_C.deg2rad)


def rad2deg(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """From radians to degrees, for each stored value."""
    return checked_sparse("rad2deg", x)._mapped(_C.rad2deg)


def pow(x: SparseTensor, factor: float, name: str | None = None) -> SparseTensor:
    """Each stored value to the power ``factor``. The other elements stay zero, whatever it is."""
    return checked_sparse("pow", x) ** factor


def cast(
    x: SparseTensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> SparseTensor:
    """A copy with other dtypes for the indices, the values or both."""
    x = checked_sparse("cast", x)
    x = x.clone() if value_dtype is None else x.astype(value_dtype)
    if index_dtype is None:
        return x
    return SparseTensor(_C.sparse_with_index_dtype(x._parts, index_dtype))


def coalesce(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """A copy with the entries in row-major order, and those at one position summed."""
    return checked_sparse("coalesce", x).coalesce()


def sum(
    x: SparseTensor,
    axis: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """The sum over ``axis``, or over all axes, as a sparse tensor.

    A COO tensor needs one sparse axis and a CSR tensor two, so summed axes may stay, with a length
    of 1. Without a ``dtype``, bools and integers sum to int64.
    """
    x = checked_sparse("sum", x)
    if dtype is None:
        return SparseTensor(_C.sparse_sum(x._parts, axis, keepdim))
    return sum(x.astype(dtype), axis, None, keepdim).astype(dtype)


def transpose(x: SparseTensor, perm: Sequence[int], name: str | None = None) -> SparseTensor:
    """A copy whose axis i is the axis ``perm[i]`` of x."""
    return SparseTensor(_C.sparse_transpose(checked_sparse("transpose", x)._parts, perm))


def reshape(
    x: SparseTensor, shape: Sequence[int] | Tensor, name: str | None = None
) -> SparseTensor:
    """A copy in another shape. One size may be -1, and 0 copies that axis of x."""
    return SparseTensor(_C.sparse_reshape(checked_sparse("reshape", x)._parts, shape))


def slice(
    x: SparseTensor,
    axes: Sequence[int] | Tensor,
    starts: Sequence[int] | Tensor,
    ends: Sequence[int] | Tensor,
    name: str | None = None,
) -> SparseTensor:
    """A copy of the entries within ``start:end``, on each of ``axes``."""
    return SparseTensor(_C.sparse_slice(checked_sparse("slice", x)._parts, axes, starts, ends))


def pca_lowrank(
    x: SparseTensor,
    q: int | None = None,
    center: bool = True,
    niter: int = 2,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Dense U, S and V of the ``q`` principal components of a sparse matrix, 6 by default.

    They are found from a random subspace, which ``niter`` iterations refine. With ``center``, the
    columns count as less their means, but the matrix stays sparse.
    """
    u, s, v = _C.sparse_pca_lowrank(checked_sparse("pca_lowrank", x)._parts, q, center, niter)
    return u, s, v
