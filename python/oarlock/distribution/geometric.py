"""The geometric distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.distribution._arguments import broadcast_parameters, like, open_uniform
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.search import where


class Geometric(Distribution):
    """The number of failures before the first success, which has the probability ``probs``."""

    def __init__(self, probs: Any) -> None:
        (self.probs,) = broadcast_parameters("Geometric", probs)
        super().__init__(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """Draws that stay in the graph, though as whole numbers they pass back zeros."""
        share = open_uniform(self._extend_shape(shape), self.probs)
        return like((share.log() / _C.log1p(-like(self.probs, share))).floor(), self.probs)

    def log_pmf(self, k: Tensor | int) -> Tensor:
        """The logarithm of ``pmf``."""
        return self._log_failures(like(k, self.probs)) + self.probs.log()

    def pmf(self, k: Tensor | int) -> Tensor:
        """The probability of exactly ``k`` failures."""
        return self.log_pmf(k).exp()

    def log_prob(self, value: Tensor) -> Tensor:
        return self.log_pmf(value)

    def cdf(self, k: Tensor | int) -> Tensor:
        """The probability of at most ``k`` failures."""
        return -_C.expm1(self._log_failures(like(k, self.probs) + 1))

    def entropy(self) -> Tensor:
        return -self.log_pmf(self.mean)  # The logarithm is linear in the count.

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Geometric):
            return super().kl_divergence(other)
        return self.log_pmf(self.mean) - other.log_pmf(self.mean)

    def _log_failures(self, count: Tensor) -> Tensor:
        is_certain = (count == 0) & (self.probs == 1)
        return count * _C.log1p(-where(is_certain, _C.zeros_like(self.probs), self.probs))
