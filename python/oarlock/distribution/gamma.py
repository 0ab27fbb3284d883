"""The gamma distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.distribution._arguments import broadcast_parameters, like
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.exponential_family import ExponentialFamily
from oarlock.tensor.search import where


class Gamma(ExponentialFamily):
    """Its density is in proportion to ``x ** (concentration - 1) * exp(-rate * x)``.

    As in Paddle, the draws of ``rsample`` pass a gradient to ``rate`` only.
    """

    def __init__(self, concentration: Any, rate: Any) -> None:
        self.concentration, self.rate = broadcast_parameters("Gamma", concentration, rate)
        self.dtype = self.rate.dtype
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate.square()

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        unscaled = _C.standard_gamma(self.concentration.expand(self._extend_shape(shape)))
        return unscaled / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        a, rate, x = self.concentration, self.rate, like(value, self.rate)
        return a * rate.log() + power_term(a, x) - rate * x - a.lgamma()

    def entropy(self) -> Tensor:
        a = self.concentration
        return a - self.rate.log() + a.lgamma() + (1 - a) * a.digamma()

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Gamma):
            return super().kl_divergence(other)
        a, b, ratio = self.concentration, other.concentration, other.rate / self.rate
        return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return (natural[0] + 1).lgamma() - (natural[0] + 1) * (-natural[1]).log()


def power_term(concentration: Tensor, x: Tensor) -> Tensor:
    """The logarithm of ``x ** (concentration - 1)``, where ``0 ** 0`` is 1."""
    is_one = (concentration == 1) & (x == 0)
    return (concentration - 1) * where(is_one, _C.ones_like(x), x).log()
