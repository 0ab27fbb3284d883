"""The exponential distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.distribution._arguments import broadcast_parameters, like, open_uniform
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.exponential_family import ExponentialFamily


class Exponential(ExponentialFamily):
    """The time until an event that comes at the constant ``rate``."""

    def __init__(self, rate: Any) -> None:
        (self.rate,) = broadcast_parameters("Exponential", rate)
        self.dtype = self.rate.dtype
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.rate.reciprocal()

    @property
    def variance(self) -> Tensor:
        return self.rate.square().reciprocal()

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return (
            -like(open_uniform(self._extend_shape(shape), self.rate).log(), self.rate) / self.rate
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * like(value, self.rate)

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most ``value``."""
        return -_C.expm1(-self.rate * like(value, self.rate).clip(0))

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of ``cdf``."""
        return -_C.log1p(-like(value, self.rate)) / self.rate

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Exponential):
            return super().kl_divergence(other)
        ratio = other.rate / self.rate
        return ratio - 1 - ratio.log()

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (-self.rate,)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return -(-natural[0]).log()
