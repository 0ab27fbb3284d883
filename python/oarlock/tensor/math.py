"""Arithmetic and reductions."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock._C.api.tensor.math import *
from oarlock._C.api.tensor.ops import *
from oarlock.tensor._shapes import broadcast_shape as broadcast_shape
from oarlock.tensor._shapes import broadcast_shapes as broadcast_shapes
from oarlock.tensor.attribute import is_integer


def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Adds ``value`` to a tensor of one element, in place."""
    step = int(value) if is_integer(x) else value
    if x.size != 1:
        raise ValueError(f"increment: needs one element, and x has the shape {x.shape}")
    return x.add_(step)
