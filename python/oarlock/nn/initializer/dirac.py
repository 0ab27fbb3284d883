"""Filters that pass their input on."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.base.initializer import Initializer


class Dirac(Initializer):
    """In each of ``groups`` groups, filter i of a convolution copies channel i, if there is one."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        if groups < 1:
            raise AssertionError(f"Dirac: groups must be positive, got {groups}")
        self._groups = groups

    def __call__(self, var: Tensor, block: None = None) -> None:  # Paddle's keyword here.
        self.forward(var, block)

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        if len(shape) not in (3, 4, 5) or shape[0] % self._groups:
            raise AssertionError(
                f"Dirac: {list(shape)} is not the weight of a convolution in {self._groups} groups"
            )
        filters = _C.zeros(shape, dtype)
        if filters.size:
            identity = _C.eye(shape[0] // self._groups, shape[1], dtype)
            filters[(..., *(size // 2 for size in shape[2:]))] = identity.tile([self._groups, 1])
        return filters
