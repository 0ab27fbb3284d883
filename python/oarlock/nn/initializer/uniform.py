"""Uniform starting values."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.base.initializer import Initializer


class Uniform(Initializer):
    """Uniform on ``[low, high)``."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        if high < low:
            raise AssertionError(f"Uniform: high ({high}) is below low ({low})")
        self._low = low
        self._high = high

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return _C.uniform(shape, dtype, self._low, self._high)
