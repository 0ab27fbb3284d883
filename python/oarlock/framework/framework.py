"""The default dtype."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import get_default_dtype as get_default_dtype
from oarlock._typing import DTypeLike


def set_default_dtype(d: DTypeLike) -> None:
    """Sets the floating dtype of tensors and parameters that are made without one."""
    _C.set_default_dtype(_C.to_dtype(d))
