"""Collections of samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

_Sample = TypeVar("_Sample")


class Dataset(Generic[_Sample]):
    """Samples by position. A subclass defines ``__getitem__`` and ``__len__``."""

    def __getitem__(self, idx: int) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")


class TensorDataset(Dataset[tuple[Any, ...]]):
    """Sample ``i`` is the tuple of row ``i`` of each tensor or array."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        lengths = [len(tensor) for tensor in tensors]
        if len(set(lengths)) != 1:
            raise AssertionError(f"TensorDataset needs tensors of one length, got {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])
