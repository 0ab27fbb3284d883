"""Activation functions."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C.api.nn.functional.activation import *


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """``x`` where it is positive, else ``alpha * (exp(x / alpha) - 1)``."""
    if alpha == 0:
        raise ZeroDivisionError("celu: alpha must not be 0")
    return _C.celu(x, alpha)
