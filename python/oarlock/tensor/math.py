"""Arithmetic and reductions."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import check_tensor, keyword_alias
from oarlock._C import Tensor
from oarlock._C.api.tensor.math import *
from oarlock._C.api.tensor.ops import *
from oarlock._typing import DTypeLike
from oarlock.tensor._in_place import overwrite
from oarlock.tensor._shapes import broadcast_shape as broadcast_shape
from oarlock.tensor._shapes import broadcast_shapes as broadcast_shapes
from oarlock.tensor.attribute import is_integer


def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Adds ``value`` to a tensor of one element, in place."""
    step = int(value) if is_integer(x) else value
    if x.size != 1:
        raise ValueError(f"increment: needs one element, and x has the shape {x.shape}")
    return x.add_(step)


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def cumsum_(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """As ``cumsum``, but ``x`` becomes the result. It keeps its dtype unless given another."""
    totals = _C.cumsum(x, axis, dtype)
    return overwrite(x, "cumsum_", totals if dtype is not None else totals.to(x.dtype))


@keyword_alias("input", "x")
def cumprod_(
    x: Tensor, dim: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """As ``cumprod``, but ``x`` becomes the result."""
    check_tensor("cumprod_", x)
    # The gradient reads the operand, which is about to be overwritten.
    return overwrite(x, "cumprod_", _C.cumprod(x if x.stop_gradient else x.clone(), dim, dtype))
