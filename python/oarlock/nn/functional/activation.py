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


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """``x`` where it is positive, else ``weight * x``, with one weight or one for each channel."""
    if isinstance(x, Tensor) and isinstance(weight, Tensor) and weight.shape not in ([], [1]):
        axis = -1 if data_format in ("NLC", "NHWC", "NDHWC") else 1
        if x.ndim < 2 or weight.shape != [x.shape[axis]]:
            raise AssertionError(
                f"prelu: the weight {weight.shape} does not fit the channels of x {x.shape}, "
                f"in the format {data_format}"
            )
    return _C.prelu(x, weight, data_format)
