"""Linear algebra."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C.api.tensor.linalg import *
from oarlock._typing import IntsLike
from oarlock.tensor._in_place import rearrange_in_place


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """As ``t``, but changes ``input`` and returns it."""
    return rearrange_in_place(input, _C.t)


def transpose_(x: Tensor, perm: IntsLike, name: str | None = None) -> Tensor:
    """As ``transpose``, but changes ``x`` and returns it."""
    return rearrange_in_place(x, _C.transpose, perm)
