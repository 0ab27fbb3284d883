"""Activation functions whose arguments have several spellings."""

from __future__ import annotations

from typing import Literal, TypeAlias

from oarlock import _C
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor

Approximation: TypeAlias = Literal["tanh", "none"] | bool


def is_tanh_approximation(approximate: Approximation) -> bool:
    if approximate not in (False, True, "none", "tanh"):
        raise ValueError(f"gelu: approximate is a bool, 'tanh' or 'none', got {approximate!r}")
    return approximate in (True, "tanh")


@keyword_alias("input", "x")
def gelu(x: Tensor, approximate: Approximation = False, name: str | None = None) -> Tensor:
    """``x`` times the standard normal distribution function at ``x``.

    If ``approximate`` is True or "tanh", that function is approximated with a hyperbolic tangent.
    """
    return _C.gelu(x, approximate is not False and is_tanh_approximation(approximate))
