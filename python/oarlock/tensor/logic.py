"""Comparisons and logical functions."""

from __future__ import annotations

from oarlock._C import Tensor


def is_tensor(x: object) -> bool:
    """Whether ``x`` is a Tensor."""
    return isinstance(x, Tensor)
