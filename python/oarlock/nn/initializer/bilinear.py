"""Filters with which a transposed convolution interpolates."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.base.initializer import Initializer


class Bilinear(Initializer):
    """Every square filter is a tent, for a transposed convolution that enlarges images.

    The values are Paddle's, whose tent is skewed: each column lies a little lower than the last.
    """

    def __init__(self) -> None:
        super().__init__()

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise ValueError(f"Bilinear needs square filters of 4 axes, got {list(shape)}")
        size = shape[3]
        if size == 0:
            return _C.zeros(shape, dtype)
        factor = math.ceil(size / 2)
        centre = (2 * factor - 1 - factor % 2) / (2 * factor)
        columns = _C.arange(size, dtype="float64")
        rows = columns[:, None] + columns / size
        tent = (1 - (columns / factor - centre).abs()) * (1 - (rows / factor - centre).abs())
        return tent.astype(dtype).expand(shape).clone()
