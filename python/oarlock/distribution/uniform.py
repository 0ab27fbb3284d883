"""The uniform distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._dtypes import float64
from oarlock._overrides import refuse_overrides
from oarlock.distribution._arguments import NEVER_CALLED, joint_shape, like, parameter_pair
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.attribute import is_complex
from oarlock.tensor.search import where


class Uniform(Distribution):
    """Even between ``low`` and ``high``. As in Paddle, the density at both ends is zero."""

    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        refuse_overrides(self, NEVER_CALLED)
        self.low, self.high, shape = parameter_pair("Uniform", low, high)
        if is_complex(self.low) or is_complex(self.high):
            raise TypeError("Uniform: the bounds must be real")
        wider = self.high if self.high.dtype == float64 else self.low
        self.low, self.high = like(self.low, wider), like(self.high, wider)
        self.name = name or "Uniform"
        self.dtype = wider.dtype
        super().__init__(shape)

    def _current_batch_shape(self) -> tuple[int, ...]:
        return joint_shape("Uniform", self.low, self.high)

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Tensor:
        """A ``seed`` other than 0 is used in place of the generator."""
        fraction = _C.uniform(self._extend_shape(shape), self.dtype, 0.0, 1.0, seed)
        return self.low + fraction * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()

    def log_prob(self, value: Tensor) -> Tensor:
        return self._inside(value).log() - Uniform.entropy(self)

    def probs(self, value: Tensor) -> Tensor:
        """The same as ``prob``."""
        return self._inside(value) / (self.high - self.low)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Uniform):
            return super().kl_divergence(other)
        is_covered = (other.low <= self.low) & (self.high <= other.high)
        gain = Uniform.entropy(other) - Uniform.entropy(self)
        return where(is_covered, gain, _C.full_like(gain, math.inf))

    def _inside(self, value: Tensor) -> Tensor:
        value = like(value, self.low)
        return ((self.low < value) & (value < self.high)).astype(self.dtype)
