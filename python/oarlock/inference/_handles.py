"""A predictor's inputs and outputs."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock.tensor.creation import to_tensor

# Copies of ever new sizes would fill the allocator's cache.
_in_arena: Any = _C.call_in_arena


class DataType(enum.IntEnum):
    """The dtype of a handle."""

    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7
    BFLOAT16 = 8


class PlaceType(enum.IntEnum):
    """A kind of device."""

    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    """The size of one element."""
    return _C.empty([0], DataType(dtype).name.lower()).element_size()


class Tensor:
    """One input or output of a predictor. It keeps its values until it gets others."""

    def __init__(self, name: str, dtype: str = "float32") -> None:
        self._name = name
        self._dtype = dtype
        self._shape = [0]
        self._values: _C.Tensor | None = None

    def copy_from_cpu(self, data: np.ndarray[Any, Any]) -> None:
        """Takes a copy of an array, with its shape and dtype."""
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu: expected a NumPy array, not {type(data).__name__}")
        self._values = _in_arena(lambda: to_tensor(data, place="cpu"))

    def share_external_data(self, data: _C.Tensor) -> None:
        """Each run reads that tensor, as it is then."""
        if not isinstance(data, _C.Tensor):
            raise TypeError(f"share_external_data: expected a Tensor, not {type(data).__name__}")
        self._values = data

    def copy_to_cpu(self) -> np.ndarray[Any, Any]:
        """The values, in an array of the caller's own."""
        return _in_arena(self._tensor().numpy)

    def reshape(self, shape: Sequence[int]) -> None:
        """Announces the next array's shape. That array's own shape is what counts."""
        self._shape = list(shape)

    def shape(self) -> list[int]:
        """That of the values."""
        return self._shape if self._values is None else list(self._values.shape)

    def type(self) -> DataType:
        """The dtype of the values, or the one that the input must have."""
        return DataType[self._dtype.upper() if self._values is None else self._values.dtype.name]

    def lod(self) -> list[list[int]]:
        """An empty list: tensors have no sequence offsets."""
        return []

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        """Refuses any sequence offsets."""
        if len(lod) > 0:
            raise NotImplementedError("set_lod: sequence offsets are not supported")

    def _tensor(self) -> _C.Tensor:
        if self._values is None:
            raise RuntimeError(
                f"'{self._name}' has no values: an input gets them from copy_from_cpu, and an "
                "output from a run that succeeds"
            )
        return self._values
