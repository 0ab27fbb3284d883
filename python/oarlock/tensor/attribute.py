"""Properties of a tensor."""

from __future__ import annotations

from oarlock._arguments import check_tensor, keyword_alias
from oarlock._C import Tensor
from oarlock._C.api.tensor.attribute import *


def _kind_of(x: Tensor, caller: str) -> str:
    check_tensor(caller, x)
    return x.dtype.name.lower().rstrip("0123456789")


@keyword_alias("input", "x")
def is_floating_point(x: Tensor) -> bool:
    """Whether ``x`` holds real floats."""
    return _kind_of(x, "is_floating_point") in ("float", "bfloat")


@keyword_alias("input", "x")
def is_complex(x: Tensor) -> bool:
    """Whether ``x`` holds complex numbers."""
    return _kind_of(x, "is_complex") == "complex"


def is_integer(x: Tensor) -> bool:
    """Whether ``x`` holds integers. Bools do not count."""
    return _kind_of(x, "is_integer") in ("int", "uint")
