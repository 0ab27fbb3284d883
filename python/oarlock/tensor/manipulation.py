"""Changing a tensor's shape, and rearranging its elements."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor, keyword_alias, spread_sizes
from oarlock._C import Tensor
from oarlock._C.api.tensor.manipulation import *
from oarlock._typing import IntsLike
from oarlock.tensor._conversion import is_dtype
from oarlock.tensor._in_place import rearrange_in_place


@spread_sizes
@keyword_alias("input", "x")
def reshape_(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """As ``reshape``, but changes ``x`` and returns it."""
    return rearrange_in_place(x, _C.reshape, shape)


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def squeeze_(x: Tensor, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """As ``squeeze``, but changes ``x`` and returns it."""
    return rearrange_in_place(x, _C.squeeze, axis)


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def unsqueeze_(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """As ``unsqueeze``, but changes ``x`` and returns it."""
    return rearrange_in_place(x, _C.unsqueeze, axis)


def flatten_(
    x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None
) -> Tensor:
    """As ``flatten``, but changes ``x`` and returns it."""
    return rearrange_in_place(x, _C.flatten, start_axis, stop_axis)


@spread_sizes
@keyword_alias("size", "shape_or_dtype")
@keyword_alias("dtype", "shape_or_dtype")
def view(x: Tensor, shape_or_dtype: Any, name: str | None = None) -> Tensor:
    """The same memory in another shape, or read as another dtype."""
    if is_dtype(shape_or_dtype):
        return _C.bit_cast(x, shape_or_dtype)
    return _C.view_shape(x, shape_or_dtype)


def tolist(x: Tensor) -> Any:
    """The values as nested lists of Python numbers."""
    check_tensor("tolist", x)
    return Tensor.tolist(x)
