"""A step length that meets the strong Wolfe conditions.

This is algorithms 3.5 and 3.6 of Nocedal and Wright, Numerical Optimization.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from oarlock._C import Tensor

_DECREASE = 1e-4  # c1, of the sufficient-decrease (Armijo) condition.
_CURVATURE = 0.9  # c2, of the curvature condition.
_MAX_TRIALS = 25


class Point(NamedTuple):
    """The loss at some length along the line, its slope there, and its whole gradient."""

    length: float
    loss: float
    slope: float
    gradient: Tensor


def _cubic_minimum(a: Point, b: Point, low: float, high: float) -> float:
    """Where in [low, high] the cubic through two points is least; the middle if it has no dip."""
    a, b = (a, b) if a.length < b.length else (b, a)
    width = b.length - a.length
    if width > 0:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        square = bend * bend - a.slope * b.slope
        root = math.sqrt(square) if square >= 0 else math.nan
        if divisor := b.slope - a.slope + 2 * root:
            length = b.length - width * (b.slope + root - bend) / divisor
            if math.isfinite(length):
                return min(max(length, low), high)
    return (low + high) / 2


def strong_wolfe(
    evaluate: Callable[[float], Point], start: Point, length: float, resolution: float
) -> Point:
    """Searches downhill from ``start``, trying ``length`` first.

    When the trials run out, or the interval is narrower than ``resolution``, the result is the best
    point so far, which may be ``start``. A point where the loss is not finite counts as too far.
    """

    def is_too_far(point: Point, best: Point) -> bool:
        allowed = start.loss + _DECREASE * point.length * start.slope
        is_finite = math.isfinite(point.loss) and math.isfinite(point.slope)
        return (
            not is_finite or point.loss > allowed or (best is not start and point.loss >= best.loss)
        )

    best = start
    other: Point | None = None  # Once it is set, an acceptable point lies between it and `best`.
    was_near_end = False
    for _ in range(1 + _MAX_TRIALS):
        point, previous = evaluate(length), best
        if is_too_far(point, best):
            other = point
        elif abs(point.slope) <= -_CURVATURE * start.slope:
            return point
        else:
            if point.slope * (1 if other is None else other.length - best.length) >= 0:
                other = best
            best = point

        if other is None:
            least = length + 0.01 * (length - previous.length)
            length = _cubic_minimum(previous, point, least, 10 * length)
            continue
        low, high = sorted((best.length, other.length))
        if high - low <= resolution:
            break
        length = _cubic_minimum(best, other, low, high)
        # Trials that keep close to an end would hardly shrink the interval.
        margin = 0.1 * (high - low)
        inside = min(max(length, low + margin), high - margin)
        if was_near_end or not low < length < high:
            length = inside
        was_near_end = length != inside
    return best
