"""Functions whose meaning depends on which arguments they get."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
from oarlock._conversion import to_tensor
from oarlock._typing import DTypeLike, TensorLike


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


def _matrix_norm(x: Tensor, p: float | str, axes: Sequence[int], keepdim: bool) -> Tensor:
    if p not in (1, -1, math.inf, -math.inf):
        if p in (2, -2, "nuc"):
            raise NotImplementedError(
                f"norm: p={p!r} over two axes needs singular values, which are not supported; "
                "p='fro' gives the root of the sum of squares"
            )
        raise ValueError(f"norm: p={p!r} is no matrix norm")
    summed, compared = axes if p in (1, -1) else axes[::-1]
    totals = _C.vector_norm(x, 1, summed, True)
    extreme = totals.max(compared, True) if float(p) > 0 else totals.min(compared, True)
    return extreme.sum(axes, keepdim=keepdim)


@keyword_alias("input", "x")
@keyword_alias("A", "x")
@keyword_alias("ord", "p")
@keyword_alias("dim", "axis")
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The p-norm of the whole tensor or along one axis, or a matrix norm over two axes.

    ``p`` defaults to the root of the sum of squares, which is also called ``'fro'``. Over two axes,
    1 is the largest column sum and ``inf`` the largest row sum; their negatives are the smallest.
    """
    if dtype is not None:
        x = x.astype(dtype)
    if p is None or p == "fro":
        result = _C.vector_norm(x, 2, axis, keepdim)
    elif isinstance(axis, (list, tuple)) and len(axis) == 2:
        result = _matrix_norm(x, p, axis, keepdim)
    elif isinstance(p, str):
        raise ValueError(f"norm: p={p!r} is no vector norm")
    else:
        result = _C.vector_norm(x, p, axis, keepdim)
    return result if out is None else assign(result, out)


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """A copy of ``x`` that gradients flow through, written to ``output`` if that is given."""
    value = x if isinstance(x, Tensor) else to_tensor(x)
    if output is None:
        return value.clone()
    if not isinstance(output, Tensor):
        raise TypeError(f"assign: 'output' must be a Tensor, not {type(output).__name__}")
    if output.shape != value.shape:
        raise ValueError(f"assign: the shape {value.shape} does not fit {output.shape}")
    return output.copy_(value)


def is_tensor(x: object) -> bool:
    """Whether ``x`` is a Tensor."""
    return isinstance(x, Tensor)


for _method in (nonzero, where, norm):
    setattr(Tensor, _method.__name__, _method)
