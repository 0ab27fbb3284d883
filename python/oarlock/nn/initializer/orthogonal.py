"""Starting from an orthogonal matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.base.initializer import Initializer
from oarlock.tensor.creation import to_tensor


class Orthogonal(Initializer):
    """``gain`` times a random matrix whose rows, or columns if they are fewer, are orthonormal.

    All axes but the first count as the columns.
    """

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def __call__(self, var: Tensor, block: None = None) -> None:  # Paddle's keyword, as in Dirac.
        self.forward(var, block)

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        if len(shape) < 2:
            raise AssertionError(f"Orthogonal needs at least 2 axes, got {list(shape)}")
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = np.linalg.qr(_C.randn([max(rows, columns), min(rows, columns)], "float64").numpy())
        q = q * np.copysign(self._gain, self._gain * np.diagonal(r))  # Makes the draw uniform.
        return to_tensor((q if rows >= columns else q.T).reshape(shape), dtype=dtype)
