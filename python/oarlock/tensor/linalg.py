"""Linear algebra."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C.api.tensor.linalg import *
from oarlock._typing import IntsLike
from oarlock.tensor._in_place import rearrange_in_place


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """As ``t``, but changes ``input`` and returns it."""
    return rearrange_in_place(input, _C.t)


def transpose_(x: Tensor, perm: IntsLike, name: str | None = None) -> Tensor:
    """As ``transpose``, but changes ``x`` and returns it."""
    return rearrange_in_place(x, _C.transpose, perm)


def histogramdd(
    x: Tensor,
    bins: IntsLike | Sequence[Tensor] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """The histogram of points whose coordinates lie along the last axis, and its edges.

    ``bins`` is a count, or a count or a vector of edges for each coordinate. With counts,
    ``ranges`` has the two ends of each coordinate in turn, by default those of the points.
    """
    given: Any = bins
    if isinstance(bins, (list, tuple)) and any(getattr(one, "ndim", 0) for one in bins):
        if ranges is not None:
            raise ValueError("histogramdd: give `ranges` or edges, not both")
        edges = list(given)
    else:
        edges = _C.histogramdd_edges(x, given, ranges)
    return _C.histogramdd(x, edges, density, weights), edges
