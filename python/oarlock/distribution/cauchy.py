"""Cauchy's distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.distribution._arguments import broadcast_parameters, like
from oarlock.distribution.distribution import Distribution


class Cauchy(Distribution):
    """Half of its mass lies within ``scale`` of ``loc``. Asking for a moment is an error."""

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self.loc, self.scale = broadcast_parameters("Cauchy", loc, scale)
        self.name = name or "Cauchy"
        self.dtype = self.loc.dtype
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        raise ValueError("Cauchy: it has no mean")

    @property
    def variance(self) -> Tensor:
        raise ValueError("Cauchy: it has no variance")

    @property
    def stddev(self) -> Tensor:
        raise ValueError("Cauchy: it has no standard deviation")

    def sample(self, shape: Sequence[int] = (), name: str | None = None) -> Tensor:
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = (), name: str | None = None) -> Tensor:
        return self.loc + self.scale * _C.empty(self._extend_shape(shape), self.dtype).cauchy_()

    def log_prob(self, value: Tensor) -> Tensor:
        distance = (like(value, self.loc) - self.loc) / self.scale
        return -_C.log1p(distance.square()) - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most ``value``."""
        return ((like(value, self.loc) - self.loc) / self.scale).atan() / math.pi + 0.5

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Cauchy):
            return super().kl_divergence(other)
        distance = (self.scale - other.scale).square() + (self.loc - other.loc).square()
        return _C.log1p(distance / (4 * self.scale * other.scale))
