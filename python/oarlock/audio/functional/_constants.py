"""Tables that NumPy computes in double precision, and that are rounded once."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import oarlock
from oarlock._C import Tensor
from oarlock._typing import DTypeLike


def to_count(caller: str, name: str, value: Any, least: int = 0) -> int:
    count = operator.index(value)
    if count < least:
        raise ValueError(f"{caller}: {name} must be at least {least}, got {count}")
    return count


def to_constant(caller: str, values: np.ndarray, dtype: DTypeLike) -> Tensor:
    constant = oarlock.to_tensor(values, dtype)
    if not oarlock.is_floating_point(constant):
        raise TypeError(f"{caller}: needs a floating dtype, got {constant.dtype}")
    return constant
