"""Linear algebra."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C.api.tensor.linalg import *
from oarlock.tensor._in_place import rearrange_in_place


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """As ``t``, but changes ``input`` and returns it."""
    return rearrange_in_place(input, _C.t)
