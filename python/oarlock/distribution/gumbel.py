"""Gumbel's distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.distribution._arguments import broadcast_parameters, like, open_uniform
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.transformed_distribution import TransformedDistribution

_EULER = 0.5772156649015329


class Gumbel(TransformedDistribution):
    """That of the largest of many values: its ``cdf`` is ``exp(-exp((loc - x) / scale))``."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = broadcast_parameters("Gumbel", loc, scale)
        # Every method has a closed form here, and needs no base distribution.
        Distribution.__init__(self, self.loc.shape)

    @property
    def mean(self) -> Tensor:
        return self.loc + _EULER * self.scale

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    @property
    def stddev(self) -> Tensor:
        return math.pi / math.sqrt(6) * self.scale

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        wait = -open_uniform(self._extend_shape(shape), self.loc).log()
        return self.loc - self.scale * like(wait.log(), self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        below = (self.loc - like(value, self.loc)) / self.scale
        return below - below.exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most ``value``."""
        return (-((self.loc - like(value, self.loc)) / self.scale).exp()).exp()

    def entropy(self) -> Tensor:
        return self.scale.log() + 1 + _EULER
