"""Student's t-distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import broadcast_parameters, check_positive, like
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.search import where


class StudentT(Distribution):
    """With ``df`` degrees of freedom, shifted by ``loc`` and stretched by ``scale``.

    A moment that does not exist is NaN, or Inf where it diverges.
    """

    def __init__(self, df: Any, loc: Any, scale: Any, name: str | None = None) -> None:
        self.df, self.loc, self.scale = broadcast_parameters("StudentT", df, loc, scale)
        check_positive("StudentT", "df", self.df)
        check_positive("StudentT", "scale", self.scale)
        self.name = name or "StudentT"
        super().__init__(self.df.shape)

    @property
    def mean(self) -> Tensor:
        return where(self.df > 1, self.loc, _C.full_like(self.loc, math.nan))

    @property
    def variance(self) -> Tensor:
        df = self.df
        finite = self.scale.square() * df / where(df > 2, df - 2, _C.ones_like(df))
        others = where(df > 1, _C.full_like(df, math.inf), _C.full_like(df, math.nan))
        return where(df > 2, finite, others)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """As in Paddle, gradients flow to ``loc`` and ``scale``."""
        full, half = self._extend_shape(shape), self.df.detach().astype("float64") / 2
        noise = _C.randn(full, half.dtype) * (half / _C.standard_gamma(half.expand(full))).sqrt()
        return self.loc + self.scale * like(noise, self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        distance = (like(value, self.loc) - self.loc) / self.scale
        return -(self.df + 1) / 2 * _C.log1p(distance.square() / self.df) - self._log_normalizer()

    def entropy(self) -> Tensor:
        half = self.df.astype("float64") / 2
        tails = (half + 0.5) * ((half + 0.5).digamma() - half.digamma())
        return like(tails, self.df) + self._log_normalizer()

    def _log_normalizer(self) -> Tensor:
        half = self.df.astype("float64") / 2  # The two log-gammas nearly cancel.
        standard = (2 * math.pi * half).log() / 2 + half.lgamma() - (half + 0.5).lgamma()
        return like(standard, self.df) + self.scale.log()
