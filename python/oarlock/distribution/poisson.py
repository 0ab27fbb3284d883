"""Poisson's distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import broadcast_parameters, like
from oarlock.distribution._categories import counts_up_to, x_log_y
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.search import where

# From this rate on, the entropy's asymptotic series holds to double precision.
_LARGE_RATE = 100


class Poisson(Distribution):
    """The number of independent events, of which ``rate`` are expected.

    As in Paddle, a plain number makes a batch of one.
    """

    def __init__(self, rate: Any) -> None:
        listed = [rate] if isinstance(rate, int | float) else rate
        (self.rate,) = broadcast_parameters("Poisson", listed)
        self.dtype = self.rate.dtype
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return _C.poisson(self.rate.detach().expand(self._extend_shape(shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        rate = self.rate.astype("float64")  # The terms are large, and nearly cancel.
        return like(_log_mass(rate, like(value, rate)), self.rate)

    def entropy(self) -> Tensor:
        rate = self.rate.astype("float64")
        is_large = rate > _LARGE_RATE
        small = where(is_large, _C.ones_like(rate), rate.clip(1e-300))
        logarithms = _log_mass(small, counts_up_to(2 * _LARGE_RATE, rate))
        summed = -(logarithms.exp() * logarithms).sum(0)
        x = 1 / where(is_large, rate, _C.ones_like(rate))
        series = x * (1 / 12 + x * (1 / 24 + x * (19 / 360 + x * (9 / 80 + x * 863 / 2520))))
        expanded = (2 * math.pi * math.e / x).log() / 2 - series
        return like(where(is_large, expanded, summed), self.rate)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Poisson):
            return super().kl_divergence(other)
        own, others = self.rate, like(other.rate, self.rate)
        return x_log_y(own, own) - x_log_y(own, others) + others - own


def _log_mass(rate: Tensor, count: Tensor) -> Tensor:
    return x_log_y(count, rate) - rate - (count + 1).lgamma()
