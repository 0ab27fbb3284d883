"""The continuous Bernoulli distribution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.distribution._arguments import broadcast_parameters, inside_unit_interval, like
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.search import where


class ContinuousBernoulli(Distribution):
    """On [0, 1], with a density in proportion to ``probs ** x * (1 - probs) ** (1 - x)``.

    Its formulas are 0 / 0 where ``probs`` is a half, so between ``lims`` their series are used. As
    in Paddle, a plain number makes a batch of one.
    """

    def __init__(self, probs: Any, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        listed = [probs] if isinstance(probs, int | float) else probs
        (given,) = broadcast_parameters("ContinuousBernoulli", listed)
        self.probs, self.lims = inside_unit_interval(given), like(lims, given)
        self.dtype = given.dtype
        super().__init__(given.shape)

    @property
    def mean(self) -> Tensor:
        return like(self._mean(), self.probs)

    @property
    def variance(self) -> Tensor:
        variance = self._of_logits(
            lambda t: 1 / t.square() - 0.25 / (t / 2).sinh().square(),
            lambda t: 1 / 12 - t**2 / 240 + t**4 / 6048,
        )
        return like(variance, self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(_C.rand(self._extend_shape(shape), "float64"))

    def log_prob(self, value: Tensor) -> Tensor:
        return like(self._log_density(value), self.probs)

    def entropy(self) -> Tensor:
        return -self.log_prob(self._mean())  # The logarithm is linear in the value.

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most ``value``."""
        x = like(value, self._logits()).clip(0, 1)
        share = self._of_logits(
            lambda t: _C.expm1(t * x) / _C.expm1(t),
            lambda t: x + t * x * (x - 1) * (0.5 + t * (2 * x - 1) / 12),
        )
        return like(share, self.probs)

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of ``cdf``."""
        u = like(value, self._logits())
        x = self._of_logits(
            lambda t: _C.log1p(u * _C.expm1(t)) / t,
            lambda t: u + t * u * (1 - u) * (0.5 + t * (1 - 2 * u) / 6),
        )
        return like(x, self.probs)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, ContinuousBernoulli):
            return super().kl_divergence(other)
        mean = self._mean()
        return like(self._log_density(mean) - other._log_density(mean), self.probs)

    def _logits(self) -> Tensor:
        return _C.logit(self.probs.astype("float64"))

    def _of_logits(
        self, formula: Callable[[Tensor], Tensor], series: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """In double precision, since the formulas lose many digits near the limits."""
        is_near = (self.probs >= self.lims[0]) & (self.probs <= self.lims[1])
        logits = self._logits()
        return where(is_near, series(logits), formula(where(is_near, _C.ones_like(logits), logits)))

    def _mean(self) -> Tensor:
        return self._of_logits(
            lambda t: -1 / _C.expm1(-t) - 1 / t, lambda t: 0.5 + t / 12 - t**3 / 720
        )

    def _log_density(self, value: Tensor) -> Tensor:
        logits = self._logits()
        return like(value, logits) * logits - self._of_logits(
            lambda t: (_C.expm1(t) / t).log(), lambda t: t / 2 + t**2 / 24 - t**4 / 2880
        )
