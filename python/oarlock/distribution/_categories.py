"""What the distributions over categories and counts share."""

from __future__ import annotations

import math
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import parameter
from oarlock.tensor.search import where


def per_category(caller: str, value: Any) -> Tensor:
    tensor = parameter(caller, value)
    if tensor.ndim == 0 or tensor.shape[-1] == 0:
        raise ValueError(f"{caller}: needs a last axis of categories, got the shape {tensor.shape}")
    return tensor


def draw(weights: Tensor, count: int) -> Tensor:
    """``count`` categories for each row of weights, as [count, rows]."""
    rows = weights.reshape([math.prod(weights.shape[:-1]), weights.shape[-1]])
    if count == 0:
        return _C.zeros([0, len(rows)], "int64")
    return _C.multinomial(rows, count, replacement=True).t()


def x_log_y(x: Tensor, y: Tensor) -> Tensor:
    """Zero where x is, whatever y is."""
    return x * where(x == 0, _C.ones_like(y), y).log()


def counts_up_to(most: int, model: Tensor) -> Tensor:
    """0 to ``most`` in double precision, on an axis in front of those of ``model``."""
    return _C.arange(0, most + 1, 1, "float64").reshape([-1] + [1] * model.ndim)
