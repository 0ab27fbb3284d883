"""Comparisons and logical functions."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock._C.api.tensor.logic import *


def is_tensor(x: object) -> bool:
    """Whether ``x`` is a Tensor."""
    return isinstance(x, Tensor)
