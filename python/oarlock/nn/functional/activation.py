"""Activation functions whose arguments have several spellings."""

from __future__ import annotations

from typing import Literal, TypeAlias

from oarlock import _C
from oarlock._arguments import keyword_alias, quote
from oarlock._C import Tensor

Approximation: TypeAlias = Literal["tanh", "none"] | bool


def is_tanh_approximation(approximate: Approximation) -> bool:
    if approximate not in (False, True, None, "none", "tanh"):
        raise ValueError(f"gelu: approximate is a bool, 'tanh' or 'none', got {quote(approximate)}")
    return approximate in (True, "tanh")


@keyword_alias("input", "x")
def gelu(x: Tensor, approximate: Approximation = False, name: str | None = None) -> Tensor:
    """``x`` times the standard normal distribution function at ``x``.

    If ``approximate`` is True or "tanh", that function is approximated with a hyperbolic tangent.
    """
    return _C.gelu(x, approximate is not False and is_tanh_approximation(approximate))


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


@keyword_alias("input", "x")
@keyword_alias("lambd", "threshold")
def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """0 where ``abs(x) < threshold``, else ``x``."""
    return _C.hardshrink(x, threshold)


@keyword_alias("input", "x")
@keyword_alias("lambd", "threshold")
def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Moves ``x`` towards 0 by at most ``threshold``."""
    return _C.softshrink(x, threshold)
