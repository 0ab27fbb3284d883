"""Laplace's distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.distribution._arguments import broadcast_parameters, like, open_uniform
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.search import where


class Laplace(Distribution):
    """Its density is in proportion to ``exp(-abs(x - loc) / scale)``."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = broadcast_parameters("Laplace", loc, scale)
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        noise = _standard_quantile(open_uniform(self._extend_shape(shape), self.loc))
        return self.loc + self.scale * like(noise, self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        return -(like(value, self.loc) - self.loc).abs() / self.scale - (2 * self.scale).log()

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most ``value``."""
        distance = (like(value, self.loc) - self.loc) / self.scale
        tail = where(distance < 0, distance, -distance).exp() / 2
        return where(distance < 0, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of ``cdf``."""
        return self.loc + self.scale * _standard_quantile(like(value, self.loc))

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Laplace):
            return super().kl_divergence(other)
        ratio, distance = self.scale / other.scale, (self.loc - other.loc).abs()
        return distance / other.scale + ratio * (-distance / self.scale).exp() - ratio.log() - 1


def _standard_quantile(share: Tensor) -> Tensor:
    below = (2 * where(share < 0.5, share, 1 - share)).log()
    return where(share < 0.5, below, -below)
