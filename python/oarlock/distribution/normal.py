"""The normal distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._overrides import refuse_overrides
from oarlock.distribution._arguments import NEVER_CALLED, joint_shape, like, parameter_pair
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.attribute import is_complex


class Normal(Distribution):
    """The Gaussian. With a complex ``loc``, the two parts share the variance ``scale ** 2``.

    As in Paddle, gradients flow through ``sample`` as they do through ``rsample``.
    """

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        refuse_overrides(self, NEVER_CALLED)
        self.loc, self.scale, shape = parameter_pair("Normal", loc, scale)
        if is_complex(self.scale):
            raise TypeError("Normal: scale must be real")
        self._is_complex = is_complex(self.loc)
        self.scale = like(self.scale, self.loc.real() if self._is_complex else self.loc)
        # Half the number of real dimensions: the real and complex formulas differ only in it.
        self._half = 1.0 if self._is_complex else 0.5
        self.name = name or "Normal"
        self.dtype = self.loc.dtype
        super().__init__(shape)

    def _current_batch_shape(self) -> tuple[int, ...]:
        return joint_shape("Normal", self.loc, self.scale)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Tensor:
        """A ``seed`` other than 0 is used in place of the generator."""
        noise = _C.gaussian(self._extend_shape(shape), seed=seed, dtype=self.dtype)
        return self.loc + self.scale * noise

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self.scale * _C.randn(self._extend_shape(shape), self.dtype)

    def entropy(self) -> Tensor:
        entropy = self._half + self._log_normalizer()
        return entropy.expand(self.batch_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        distance = self._squared((like(value, self.loc) - self.loc) / self.scale)
        return -self._half * distance - self._log_normalizer()

    def probs(self, value: Tensor) -> Tensor:
        """The same as ``prob``."""
        return Normal.log_prob(self, value).exp()

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Normal):
            return super().kl_divergence(other)
        if self._is_complex != other._is_complex:
            raise ValueError("kl_divergence: one Normal is complex and the other is real")
        ratio = (self.scale / other.scale).square()
        distance = self._squared((self.loc - other.loc) / other.scale)
        return self._half * (ratio - 1 - ratio.log() + distance)

    def _log_normalizer(self) -> Tensor:
        return 2 * self._half * self.scale.log() + self._half * math.log(math.pi / self._half)

    def _squared(self, x: Tensor) -> Tensor:
        return x * x.conj() if self._is_complex else x.square()
