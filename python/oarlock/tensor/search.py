"""Finding elements, and their positions."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock import _C
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
from oarlock._typing import IntLike, TensorLike
from oarlock.tensor._in_place import store


def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """The coordinates of the non-zero elements: one row each, or a tuple with a vector per axis."""
    coordinates = _C.coordinates(x, out=out)
    return tuple(coordinates.unbind(1)) if as_tuple else coordinates


@keyword_alias("input", "x")
@keyword_alias("other", "y")
def where(
    condition: Tensor,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """``x`` where ``condition`` holds, else ``y``. Without them, the coordinates where it holds."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True, out=out)
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither")
    return _C.select(condition, x, y, out=out)


class Ranked(NamedTuple):
    """Values, and their positions along an axis."""

    values: Tensor
    indices: Tensor


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def topk(
    x: Tensor,
    k: IntLike,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> Ranked:
    """The ``k`` largest or smallest values along ``axis`` (the last if None), always in order."""
    found = _C.topk(x, k, axis, largest)
    if out is None:
        return Ranked(*found)
    if not isinstance(out, (list, tuple)) or len(out) != len(found):
        raise TypeError("topk: 'out' must be a pair of Tensors")
    return Ranked(*map(store, found, out))


def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> Ranked:
    """The ``k``th smallest value along ``axis`` (the last if None), and its position."""
    return Ranked(*_C.kthvalue(x, k, axis, keepdim))
