"""Linear algebra."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import _C
from oarlock._arguments import check_tensor, keyword_alias, quote
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.tensor._in_place import rearrange_in_place, store


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """As ``t``, but changes ``input`` and returns it."""
    return rearrange_in_place(input, _C.t)


def _matrix_norm(x: Tensor, p: float | str, axes: Sequence[int], keepdim: bool) -> Tensor:
    if p not in (1, -1, math.inf, -math.inf):
        if p in (2, -2, "nuc"):
            raise NotImplementedError(
                f"norm: p={quote(p)} over two axes needs singular values, which are not supported; "
                "p='fro' gives the root of the sum of squares"
            )
        raise ValueError(f"norm: p={quote(p)} is no matrix norm")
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
    check_tensor("norm", x)
    if dtype is not None:
        x = x.astype(dtype)
    if p is None or p == "fro":
        result = _C.vector_norm(x, 2, axis, keepdim)
    elif isinstance(axis, (list, tuple)) and len(axis) == 2:
        result = _matrix_norm(x, p, axis, keepdim)
    elif isinstance(p, str):
        raise ValueError(f"norm: p={quote(p)} is no vector norm")
    else:
        result = _C.vector_norm(x, p, axis, keepdim)
    return result if out is None else store(result, out)
