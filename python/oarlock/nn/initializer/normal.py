"""Gaussian starting values."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock._overrides import alias_of
from oarlock._typing import DTypeLike
from oarlock.base.initializer import Initializer


class Normal(Initializer):
    """Gaussian, with the given mean and standard deviation."""

    _std_dev = alias_of("_std")

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean = mean
        self._std = std

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return _C.randn(shape, dtype) * self._std + self._mean


def _truncated_normal(count: int, low: float, high: float) -> Tensor:
    """A vector of standard normal draws within [low, high], by rejection."""
    if high < -low:
        return -_truncated_normal(count, -high, -low)
    dtype = "float64"
    peak = max(low, 0.0)
    # Beyond this, the density is below exp(-40) of its peak.
    reach = math.hypot(peak, 9)
    kept, missing = [], count
    while missing > 0:
        if low <= 0 and high - low >= 2:
            draws = _C.randn([missing], dtype)
            accepted = (draws >= low) & (draws <= high)
        else:  # Few normal draws would land inside.
            draws = _C.uniform([missing], dtype, low, min(high, reach))
            accepted = _C.rand([missing], dtype) < ((peak - draws) * (peak + draws) / 2).exp()
        kept.append(draws.masked_select(accepted))
        missing -= kept[-1].shape[0]
    return _C.concat(kept)


class TruncatedNormal(Initializer):
    """``Normal``, given that it lies in ``[a, b]``. The bounds are values, not deviations."""

    _std_dev = alias_of("_std")

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        if not (a <= b and a < math.inf and b > -math.inf):
            raise ValueError(f"TruncatedNormal: no number lies between a={a} and b={b}")
        self._mean = mean
        self._std = std
        self._a = a
        self._b = b

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        mean, std, a, b = self._mean, self._std, self._a, self._b
        # Not in the constructor: some programs make one from a weight, and never use it.
        if not (math.isfinite(mean) and 0 <= std < math.inf):
            raise ValueError(f"TruncatedNormal: mean={mean} and std={std} make no distribution")
        nearest = min(max(mean, a), b)
        # So far out in a tail, all the mass is at the bound.
        if a == b or 0 in shape or abs(nearest - mean) >= std * 1e7:
            return _C.full(shape, nearest, dtype)
        draws = _truncated_normal(math.prod(shape), (a - mean) / std, (b - mean) / std)
        return (draws * std + mean).clip(a, b).astype(dtype).reshape(shape)
