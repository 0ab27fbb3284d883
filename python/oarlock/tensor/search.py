"""Finding elements, and their positions."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock._C.api.tensor.search import *
from oarlock._typing import TensorLike


def where_(
    condition: Tensor, x: Tensor | None = None, y: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """As ``where``, but writes the result to ``x`` and returns that."""
    if x is None or y is None:
        raise ValueError("where_: needs both x and y")
    check_tensor("where_", x)
    return _C.where(condition, x, y, out=x)
