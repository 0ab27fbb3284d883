"""The log-normal distribution."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import like
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.normal import Normal
from oarlock.distribution.transform import ExpTransform
from oarlock.distribution.transformed_distribution import TransformedDistribution


class LogNormal(TransformedDistribution):
    """That of ``exp(x)``, where x is normal with the mean ``loc`` and the deviation ``scale``."""

    def __init__(self, loc: Any, scale: Any) -> None:
        base = Normal(loc, scale)
        self.loc, self.scale = base.loc, base.scale
        super().__init__(base, [ExpTransform()])

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def variance(self) -> Tensor:
        return _C.expm1(self.scale.square()) * self.mean.square()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc

    def log_prob(self, value: Tensor) -> Tensor:
        return super().log_prob(like(value, self.loc))

    def probs(self, value: Tensor) -> Tensor:
        """The same as ``prob``."""
        return self.prob(value)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, LogNormal):
            return super().kl_divergence(other)
        return self._base.kl_divergence(other._base)
