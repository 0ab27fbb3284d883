"""The binomial distribution."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import broadcast_parameters, like
from oarlock.distribution._categories import counts_up_to, x_log_y
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.search import where


class Binomial(Distribution):
    """How many of ``total_count`` trials succeed, each with the probability ``probs``."""

    def __init__(self, total_count: Any, probs: Any) -> None:
        self.total_count, self.probs = broadcast_parameters("Binomial", total_count, probs)
        self.dtype = self.probs.dtype
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.expand(self._extend_shape(shape))
        return _C.binomial(self.total_count, probs).astype(self.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return like(self._log_mass(value), self.probs)

    def entropy(self) -> Tensor:
        return -self._expectation(self._log_mass, self.probs)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Binomial):
            return super().kl_divergence(other)
        return self._expectation(
            lambda k: self._log_mass(k) - other._log_mass(k), self.probs + other.probs
        )

    def _log_mass(self, value: Tensor) -> Tensor:
        # The log-factorials are large and nearly cancel, so they need double precision.
        n, p = self.total_count.astype("float64"), self.probs.astype("float64")
        given = like(value, n)
        is_possible = (given >= 0) & (given <= n)
        k = where(is_possible, given, _C.zeros_like(n))
        choices = (n + 1).lgamma() - (k + 1).lgamma() - (n - k + 1).lgamma()
        logarithm = choices + x_log_y(k, p) + x_log_y(n - k, 1 - p)
        return where(is_possible, logarithm, _C.full_like(n, -math.inf))

    def _expectation(self, function: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        counts = counts_up_to(int(self.total_count.max()) if self.probs.size else 0, batch)
        mass, terms = self._log_mass(counts).exp(), function(counts)
        return like((mass * where(mass == 0, _C.zeros_like(terms), terms)).sum(0), self.probs)
