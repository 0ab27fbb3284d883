"""Writes a pickle whose arrays go to the stream in chunks.

Python's pickler needs each array as one ``bytes``, and keeps them all until it is done. So it gets
a random integer in place of each, and the data is spliced into its output.
"""

from __future__ import annotations

import math
import os
import pickle
import struct
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import Size
from oarlock.device._generator import GeneratorState
from oarlock.framework._pickle.arrays import ARRAY_KINDS, CHUNK_BYTES
from oarlock.framework._pickle.reader import DTYPE_NUMBERS, STAND_INS
from oarlock.nn import Layer
from oarlock.tensor._conversion import NUMPY_DTYPES, whole_array

_TEXT_BYTES = 1 << 16  # Encoding makes several copies, which should stay in the cache.


class ArrayToWrite:
    """Pickles as a NumPy array of ``shape``, with the source's elements from ``begin`` on."""

    def __init__(self, source: Any, shape: Iterable[int], begin: int = 0) -> None:
        if isinstance(source, Tensor):
            if source.is_selected_rows():
                whole_array(source)  # Raises.
            self.source, self.dtype = _C.alias(source), NUMPY_DTYPES[source.dtype]
        else:
            self.source, self.dtype = source, source.dtype
        self.shape, self._begin = tuple(shape), begin
        self.size = math.prod(self.shape)

    def chunks(self) -> Iterator[bytes]:
        source, item_size = self.source, self.dtype.itemsize
        at, end = self._begin, self._begin + self.size
        while at < end:
            if isinstance(source, Tensor):
                chunk = _C.read_chunk(source, at, end)
            else:
                flat = source.reshape(-1) if source.flags.c_contiguous else source.flat
                chunk = flat[at : min(end, at + CHUNK_BYTES // item_size + 1)].tobytes()
            at += len(chunk) // item_size
            yield chunk


def _bytes_opcodes(array: ArrayToWrite, protocol: int) -> Iterator[bytes]:
    size = array.size * array.dtype.itemsize
    chunks = array.chunks()
    if protocol == 2:  # It has no bytes, only UTF-8 text, where 128 and up take two bytes.
        for chunk in array.chunks():
            size += int(np.count_nonzero(np.frombuffer(chunk, np.int8) < 0))
        chunks = (
            chunk[at : at + _TEXT_BYTES].decode("latin1").encode()
            for chunk in chunks
            for at in range(0, len(chunk), _TEXT_BYTES)
        )
        yield b"c_codecs\nencode\n"
    if size < 2**32:
        yield (pickle.BINUNICODE if protocol == 2 else pickle.BINBYTES) + struct.pack("<I", size)
    elif protocol >= 4:
        yield pickle.BINBYTES8 + struct.pack("<Q", size)
    else:
        raise OverflowError("save: an array of 4 GiB or more needs protocol=4")
    for chunk in chunks:
        size -= len(chunk)
        yield chunk
    if size:
        raise RuntimeError("save: a tensor changed while it was being written")
    if protocol == 2:
        yield b"X\x06\0\0\0latin1" + pickle.TUPLE2 + pickle.REDUCE


def _refused_by_load(obj: Any) -> str | None:
    if isinstance(obj, type | types.FunctionType | types.BuiltinFunctionType):
        module, name = obj.__module__, obj.__qualname__
        is_known = name in STAND_INS.get(module, {}) and not module.startswith("oarlock.")
        return None if is_known else f"{module}.{name}"
    if isinstance(obj, np.dtype):
        return None if obj.kind in ARRAY_KINDS else f"NumPy's dtype {obj}"
    return str(obj) if isinstance(obj, np.ufunc) else None  # Pickled by name, like a function.


class _Pickler(pickle.Pickler):
    def __init__(self, protocol: int) -> None:
        self._protocol = protocol
        self._output: list[bytes] = []
        self._marker = int.from_bytes(os.urandom(16), "little") | 1 << 128
        self._pattern = pickle.dumps(self._marker, 2)[2:-1]
        self._splices: list[Iterable[bytes]] = []
        # Protocol 4 would add frames, which are optional, and whose lengths splicing would spoil.
        super().__init__(types.SimpleNamespace(write=self._output.append), min(protocol, 3))

    def _marker_for(self, opcodes: Iterable[bytes]) -> int:
        """An integer that ``parts`` replaces by ``opcodes``. It must be the next one pickled."""
        self._splices.append(opcodes)
        return self._marker

    def parts(self) -> Iterator[bytes]:
        """What has been dumped, with the opcodes in place of their markers."""
        splices = iter(self._splices)
        self._output[0] = pickle.PROTO + bytes([self._protocol]) + self._output[0][2:]
        for data in self._output:
            *befores, rest = data.split(self._pattern)
            for before in befores:
                yield before
                yield from next(splices)
            yield rest

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return tuple, ((obj.name, ArrayToWrite(obj, obj.shape)),)
        if isinstance(obj, ArrayToWrite):
            return self._reduce_array(obj, obj.shape, False)
        # Only the values of a mapped array are written, so it is a plain one.
        if type(obj) in (np.ndarray, np.memmap):
            array = np.asarray(obj)
            if array.dtype.kind not in ARRAY_KINDS or not array.nbytes:
                return array.__reduce__()
            source = array.T if np.isfortran(array) else array
            return self._reduce_array(
                ArrayToWrite(source, source.shape), obj.shape, source is not array
            )
        if type(obj) is _C.dtype:  # As a call of `paddle.dtype`, which takes the place of `tuple`.
            number = pickle.BININT1 + bytes([DTYPE_NUMBERS[obj]])
            return tuple, (self._marker_for([pickle.POP, b"cpaddle\ndtype\n", number]),)
        if isinstance(obj, GeneratorState):  # Likewise as Paddle's class, without its twister.
            names = b"ccopyreg\n__newobj__\ncpaddle.base.libpaddle\nGeneratorState\n"
            state: Any = (-1, obj._seed, obj._draws, [])
            return tuple, (self._marker_for([pickle.POP, names]),), state
        if isinstance(obj, Layer):
            raise ValueError("save: a Layer cannot be saved; save its state_dict()")
        if isinstance(obj, Size):
            return tuple, (tuple(obj),)
        if culprit := _refused_by_load(obj):
            message = f"load will need trusted=True for this file, because it refers to {culprit}"
            warnings.warn(message, stacklevel=5)
        return NotImplemented

    def _reduce_array(self, array: ArrayToWrite, shape: tuple[int, ...], fortran: bool) -> Any:
        data = self._marker_for(_bytes_opcodes(array, self._protocol))
        return *np.empty(0).__reduce__()[:2], (1, shape, array.dtype, fortran, data)


class _PicklerOfHugeBytes(_Pickler):
    """Slower, since Python asks it about every object."""

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) is not bytes or len(obj) < 2**32:
            return None
        return self._marker_for([pickle.BINBYTES8 + struct.pack("<Q", len(obj)), obj])

    def dump(self, obj: Any) -> None:
        super().dump(obj)
        # The bytes replace the whole persistent ID.
        self._output[:] = [
            data.replace(self._pattern + pickle.BINPERSID, self._pattern) for data in self._output
        ]


def dump(obj: Any, write: Callable[[bytes], object], protocol: int) -> None:
    try:
        (pickler := _Pickler(protocol)).dump(obj)
    except OverflowError:
        if protocol < 4:
            raise
        (pickler := _PicklerOfHugeBytes(protocol)).dump(obj)
    for part in pickler.parts():
        write(part)
