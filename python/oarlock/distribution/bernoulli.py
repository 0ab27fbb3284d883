"""The Bernoulli distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor, log_sigmoid
from oarlock._overrides import refuse_overrides
from oarlock.distribution._arguments import inside_unit_interval, like, parameter
from oarlock.distribution.distribution import Distribution


class Bernoulli(Distribution):
    """One with the probability ``probs``, which is kept a rounding error inside (0, 1)."""

    def __init__(self, probs: Any, name: str | None = None) -> None:
        refuse_overrides(
            self, ("_validate_args", "_probs_to_logits", "_check_values_dtype_in_probs")
        )
        given = parameter("Bernoulli", probs)
        self.probs = inside_unit_interval(given)
        self.logits = self.probs.log() - _C.log1p(-self.probs)
        self.name = name or "Bernoulli"
        self.dtype = given.dtype
        super().__init__(given.shape)

    def _current_batch_shape(self) -> tuple[int, ...]:
        return tuple(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return (_C.rand(self._extend_shape(shape), self.dtype) < self.probs).astype(self.dtype)

    def rsample(self, shape: Sequence[int] = (), temperature: float = 1.0) -> Tensor:
        """The logits of relaxed draws: their sigmoid nears 0 or 1 as ``temperature`` falls."""
        noise = _C.logit(_C.rand(self._extend_shape(shape), "float64"), 1e-16)
        return (self.logits + noise.astype(self.dtype)) / temperature

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most ``value``."""
        value = like(value, self.probs)
        return like(value >= 0, value) - like((value >= 0) & (value < 1), value) * self.probs

    def log_prob(self, value: Tensor) -> Tensor:
        return _log_mass(self.logits, like(value, self.probs))

    def entropy(self) -> Tensor:
        return -_log_mass(self.logits, self.probs)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Bernoulli):
            return super().kl_divergence(other)
        probs = self.logits.sigmoid()
        return _log_mass(self.logits, probs) - _log_mass(other.logits, like(probs, other.logits))


def _log_mass(logits: Tensor, value: Tensor) -> Tensor:
    return value * log_sigmoid(logits) + (1 - value) * log_sigmoid(-logits)
