"""Changing a tensor's shape, and rearranging its elements."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor, keyword_alias, spread_sizes
from oarlock._C import Tensor
from oarlock._C.api.tensor.manipulation import *
from oarlock._typing import DTypeLike, IntsLike
from oarlock.tensor._conversion import as_tensor as _from_data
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


def cast_(x: Tensor, dtype: DTypeLike) -> Tensor:
    """As ``cast``, but changes ``x`` and returns it. With another dtype it gets new memory."""
    check_tensor("cast_", x)
    return x if _C.to_dtype(dtype) == x.dtype else rearrange_in_place(x, _C.cast, dtype)


def _with_axes(inputs: tuple[Any, ...], missing: list[list[int]]) -> Any:
    """``missing`` has the axes to insert, for each rank that is too low."""
    listed = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], (list, tuple)) else ()
    if listed and all(isinstance(item, Tensor) for item in listed):
        inputs = tuple(listed)
    tensors = [x if isinstance(x, Tensor) else _from_data(x) for x in inputs]
    raised = [x.unsqueeze(missing[x.ndim]) if x.ndim < len(missing) else x for x in tensors]
    return raised[0] if len(raised) == 1 else raised


def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """A view with a number as a vector; for several inputs, a list of them."""
    return _with_axes(inputs, [[0]])


def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """A view with leading axes added up to two; for several inputs, a list of them."""
    return _with_axes(inputs, [[0, 1], [0]])


def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """A view with a vector as [1, N, 1] and a matrix as [M, N, 1]; for several inputs, a list."""
    return _with_axes(inputs, [[0, 1, 2], [0, 2], [2]])


def tolist(x: Tensor) -> Any:
    """The values as nested lists of Python numbers."""
    check_tensor("tolist", x)
    return Tensor.tolist(x)


def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """The sums of products over pairs of axes. The other axes of ``y`` follow those of ``x``.

    ``axes`` is a count of the last axes of ``x`` and the first of ``y``, one list for both, or a
    list for each, where the shorter goes on as the longer does.
    """
    # C++ would take a list of one axis, in a tensor, for a count.
    return _C.tensordot(x, y, axes.tolist() if isinstance(axes, Tensor) else axes)
