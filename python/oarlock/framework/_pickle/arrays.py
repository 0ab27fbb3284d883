"""A pickle's arrays, whose data goes from the file straight to an array or a tensor."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.device._places import moved, place_id
from oarlock.framework._pickle.machine import Budget, Placeholder, Span
from oarlock.tensor._conversion import NUMPY_DTYPES, TENSOR_DTYPES
from oarlock.tensor.creation import to_tensor
from oarlock.utils.dlpack import from_dlpack

ARRAY_KINDS = "biufcSU"
CHUNK_BYTES = 4 << 20
_MOST_AXES = 64  # NumPy's limit.


class NotData(ValueError):
    """The file may be sound, but Python's own loader would let it run code."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is not allowed: a checkpoint may hold only data. If you trust where the file "
            "came from, pass trusted=True, which lets it run any code"
        )


def array_on(tensor: Tensor) -> np.ndarray:
    """An array on the memory of a contiguous CPU tensor that nothing else uses meanwhile."""
    array: np.ndarray = _C.memory_of(tensor).view(NUMPY_DTYPES[tensor.dtype])
    return array.reshape(tensor.shape)


def tensor_on(array: np.ndarray) -> Tensor:
    """A tensor on the current device, which takes over a large array's memory if it can."""
    is_plain = array.dtype in TENSOR_DTYPES and array.dtype.kind != "b" and array.flags.carray
    if not is_plain or array.nbytes < 1 << 16:
        return to_tensor(array)
    if array.dtype == np.uint16:  # DLPack would not take it for bfloat16.
        bits: Any = from_dlpack(array.view(np.int16))
        return moved(bits.view("bfloat16"), place_id(None))
    return moved(from_dlpack(array), place_id(None))


def checked_shape(shape: Any) -> tuple[int, ...]:
    if not isinstance(shape, tuple | list) or len(shape) > _MOST_AXES:
        raise ValueError("an array has no shape")
    if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise ValueError("an array's sizes must be integers from 0 to 2^63 - 1")
    return tuple(shape)


class StoredDType(Placeholder):
    """What ``numpy.dtype`` builds: a number or string type, never one that holds objects."""

    def __init__(self, code: str, *flags: object) -> None:
        if not re.fullmatch(rf"[{ARRAY_KINDS}]\d+", code):
            raise NotData(f"an array of dtype {code!r}")
        self._value = np.dtype(code)

    def __setstate__(self, state: Any) -> None:
        self._value = self._value.newbyteorder(state[1])

    def value(self) -> np.dtype[Any]:
        return self._value


class StoredArray(Placeholder):
    """An array that is still in the file. NumPy's ``_reconstruct`` gives it its state later."""

    __slots__ = ("_array", "_axes", "_data", "_memory", "_order", "_stored", "dtype", "shape")
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __init__(self, memory: Budget) -> None:
        self._memory = memory
        self._order: Any = "C"
        self._axes: tuple[int, ...] = ()
        self._array: np.ndarray | None = None

    def __setstate__(self, state: Any) -> None:
        _, shape, dtype, fortran_order, data = state
        if not isinstance(dtype, StoredDType):
            raise ValueError("an array has no dtype")
        if not isinstance(data, Span | str | bytes | bytearray):
            raise ValueError("an array has no data")
        self.shape, self._stored, self._data = checked_shape(shape), dtype.value(), data
        self.dtype = self._stored.newbyteorder("=")
        self._order = "F" if fortran_order else "C"
        if math.prod(self.shape) * self.dtype.itemsize > len(data):
            raise ValueError("an array has less data than its shape needs")

    def transpose(self, axes: tuple[int, ...]) -> None:
        self.shape, self._axes = tuple(self.shape[axis] for axis in axes), axes

    def value(self) -> np.ndarray:
        """The same array each time."""
        if self._array is None:
            self._charge()
            self._array = np.zeros(self.shape, self.dtype, self._order)
            self.fill(self._array)
        return self._array

    def tensor(self) -> Tensor:
        """A new tensor each time, on the current device."""
        self._charge()
        tensor = _C.uninitialised_tensor(self.shape, TENSOR_DTYPES[self.dtype])
        self.fill(array_on(tensor))
        return moved(tensor, place_id(None))

    def _charge(self) -> None:
        # NumPy gives even an empty string one character.
        self._memory.spend(math.prod(self.shape) * (self.dtype.itemsize or 4))

    def fill(self, destination: np.ndarray) -> None:
        data = self._data
        if not isinstance(data, Span):
            raw = data.encode("latin1") if isinstance(data, str) else data
            data = Span(io.BytesIO(raw), 0, len(raw), bytes, "latin1")
        if destination.size * self.dtype.itemsize == 0:
            return data.read_into([])
        # The iterator reorders and swaps bytes on the way. It also makes every bool 0 or 1, which
        # kernels count on.
        with np.nditer(  # type: ignore[call-overload]
            destination.transpose(np.argsort(self._axes)) if self._axes else destination,
            ["external_loop", "buffered"],
            [["writeonly", "contig"]],
            [np.uint8 if self.dtype.kind == "b" else self._stored],
            self._order,
            "unsafe",
            buffersize=min(destination.size, CHUNK_BYTES // self.dtype.itemsize + 1),
        ) as chunks:
            return data.read_into(chunk.view(np.uint8) for chunk in chunks)


class JoinedArray(StoredArray):
    """The elements of several stored arrays, in one shape."""

    def __init__(self, pieces: Sequence[StoredArray], shape: Any) -> None:
        super().__init__(pieces[0]._memory)
        self.shape, self.dtype, self._pieces = checked_shape(shape), pieces[0].dtype, pieces
        if [piece.dtype for piece in pieces] != [self.dtype] * len(pieces):
            raise ValueError("the pieces of an array differ in dtype")
        if sum(math.prod(piece.shape) for piece in pieces) != math.prod(self.shape):
            raise ValueError("the pieces of an array do not fill its shape")

    def fill(self, destination: np.ndarray) -> None:
        rest = destination.reshape(-1)
        for piece in self._pieces:
            part, rest = np.split(rest, [math.prod(piece.shape)])
            piece.fill(part.reshape(piece.shape))
