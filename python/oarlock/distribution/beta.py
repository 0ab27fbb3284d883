"""The beta distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import broadcast_parameters, inside_unit_interval, like
from oarlock.distribution.dirichlet import Dirichlet
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.exponential_family import ExponentialFamily


class Beta(ExponentialFamily):
    """On (0, 1), with a density in proportion to ``x ** (alpha - 1) * (1 - x) ** (beta - 1)``."""

    def __init__(self, alpha: Any, beta: Any) -> None:
        self.alpha, self.beta = broadcast_parameters("Beta", alpha, beta)
        super().__init__(self.alpha.shape)

    @property
    def _dirichlet(self) -> Dirichlet:
        return Dirichlet(_C.stack([self.alpha, self.beta], -1))

    @property
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Tensor:
        return self._dirichlet.variance[..., 0]

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        draws = self._dirichlet.sample(shape)[..., 0]
        # A draw that rounds to 1 would have an infinite log_prob.
        return _C.minimum(draws, inside_unit_interval(_C.ones([], draws.dtype)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = like(value, self.alpha)
        return self._dirichlet.log_prob(_C.stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Beta):
            return super().kl_divergence(other)
        return self._dirichlet.kl_divergence(other._dirichlet)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return self.alpha, self.beta

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return self._dirichlet._log_normalizer(_C.stack(list(natural), -1))
