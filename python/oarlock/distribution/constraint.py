"""Conditions on the values of a random variable."""

from __future__ import annotations

from oarlock._C import Tensor


class Constraint:
    """Calling one on a tensor gives a mask of the values that meet it."""

    def __call__(self, value: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class Real(Constraint):
    """Anything but NaN."""

    def __call__(self, value: Tensor) -> Tensor:
        return ~value.isnan()


class Range(Constraint):
    """From ``lower`` to ``upper``, both included."""

    def __init__(self, lower: Tensor | float, upper: Tensor | float) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= self._lower) & (value <= self._upper)


class Positive(Constraint):
    """Not negative."""

    def __call__(self, value: Tensor) -> Tensor:
        return value >= 0


class Simplex(Constraint):
    """Shares along the last axis, which add up to 1."""

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < 1e-6)


real, positive, simplex = Real(), Positive(), Simplex()
