"""Starting from given values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.base.initializer import Initializer
from oarlock.tensor.creation import to_tensor


class Assign(Initializer):
    """A copy of ``value``: an array, list or tensor. A new parameter takes its shape too."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self._value = value

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return to_tensor(self._value, dtype=dtype)
