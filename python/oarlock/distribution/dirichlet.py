"""The Dirichlet distribution."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock._dtypes import float16
from oarlock.distribution._arguments import like, open_uniform
from oarlock.distribution._categories import per_category
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.exponential_family import ExponentialFamily
from oarlock.distribution.gamma import power_term


class Dirichlet(ExponentialFamily):
    """Over shares that add up to 1, one for each entry of the last axis of ``concentration``."""

    def __init__(self, concentration: Tensor) -> None:
        self.concentration = per_category("Dirichlet", concentration)
        super().__init__(self.concentration.shape[:-1], self.concentration.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        full, a = self._extend_shape(shape), self.concentration.detach().astype("float64")
        # Gamma draws of a small concentration underflow, so they are made as logarithms.
        logarithms = _C.standard_gamma((a + 1).expand(full)).log() + open_uniform(full, a).log() / a
        shares = like(_C.softmax(logarithms), self.concentration)
        # A share of exactly 0 would have an infinite log_prob.
        return shares.clip(2**-24 if shares.dtype == float16 else 2**-126)

    def log_prob(self, value: Tensor) -> Tensor:
        a = self.concentration
        return power_term(a, like(value, a)).sum(-1) - self._log_normalizer(a)

    def entropy(self) -> Tensor:
        a = self.concentration
        return self._log_normalizer(a) - ((a - 1) * self._mean_logarithms()).sum(-1)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Dirichlet):
            return super().kl_divergence(other)
        a, b = self.concentration, other.concentration
        difference = self._log_normalizer(b) - self._log_normalizer(a)
        return difference + ((a - b) * self._mean_logarithms()).sum(-1)

    def _mean_logarithms(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return natural[0].lgamma().sum(-1) - natural[0].sum(-1).lgamma()
