"""Paddle's two ways of putting tensors in a pickle. docs/checkpoints.md describes both."""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, Any

import numpy as np

from oarlock._C import Tensor
from oarlock._nests import any_leaf
from oarlock.framework._pickle.arrays import JoinedArray, StoredArray, tensor_on
from oarlock.framework._pickle.machine import resolved
from oarlock.framework._pickle.reader import OPAQUE_CONTAINERS, substitute, unpickle
from oarlock.framework._pickle.writer import ArrayToWrite, dump
from oarlock.tensor._conversion import TENSOR_DTYPES
from oarlock.tensor.creation import to_tensor
from oarlock.tensor.logic import is_tensor

_NAME_TABLE = "StructuredToParameterName@@"
_PIECE_TABLE = "UnpackBigParamInfor@@"
# Protocols before 4 cannot hold 4 GiB in one string, so Paddle cuts large arrays up.
_MAX_PIECE_BYTES = 2**30 - 1


def _is_state_dict(obj: Any) -> bool:
    seen: set[int] = set()
    return isinstance(obj, dict) and all(
        isinstance(value, Tensor)
        or (isinstance(value, dict) and not any_leaf(is_tensor, value, seen))
        for value in obj.values()
    )


def _cut_large_arrays(flat: dict[Any, Any]) -> None:
    table = {}
    for key, array in list(flat.items()):
        if isinstance(array, ArrayToWrite) and array.size * array.dtype.itemsize > _MAX_PIECE_BYTES:
            length = _MAX_PIECE_BYTES // array.dtype.itemsize
            pieces = {
                f"{key}@@.{i}": ArrayToWrite(array.source, [min(length, array.size - start)], start)
                for i, start in enumerate(range(0, array.size, length))
            }
            table[key] = {"OriginShape": array.shape, "slices": list(pieces)}
            del flat[key]
            flat.update(pieces)
    if table:
        flat[_PIECE_TABLE] = table


def _join_large_arrays(flat: dict[Any, Any], trusted: bool) -> None:
    for key, cut in flat.pop(_PIECE_TABLE, {}).items():
        # Anything but a string could take long to hash.
        pieces: list[Any] = [
            flat.pop(name) if type(name) is str else None for name in cut["slices"]
        ]
        if all(isinstance(piece, StoredArray) for piece in pieces):
            flat[key] = JoinedArray(pieces, cut["OriginShape"])
        elif trusted:
            flat[key] = np.concatenate(pieces).reshape(cut["OriginShape"])
        else:
            raise ValueError("a piece of an array is no array")


def write(obj: Any, write_bytes: Callable[[bytes], object], protocol: int) -> None:
    if _is_state_dict(obj):
        tensors = {key: value for key, value in obj.items() if isinstance(value, Tensor)}
        obj = {
            **obj,
            **{key: ArrayToWrite(tensor, tensor.shape) for key, tensor in tensors.items()},
        }
        obj[_NAME_TABLE] = {key: tensor.name for key, tensor in tensors.items()}
        if protocol < 4:
            _cut_large_arrays(obj)
    dump(obj, write_bytes, protocol)


def _is_array(node: Any) -> bool:
    return isinstance(node, StoredArray | np.ndarray)


def _is_named_array(node: Any) -> bool:
    return (
        isinstance(node, tuple)
        and len(node) == 2
        and isinstance(node[0], str)
        and _is_array(node[1])
    )


class _Reviver:
    """Turns a file's arrays into what ``load`` returns."""

    def __init__(self, return_numpy: bool) -> None:
        self._return_numpy = return_numpy
        self.found_pair = False
        self._taken: dict[int, Any] = {}
        self.done: dict[int, Any] = {}  # The containers that `bare` has been through.

    def array(self, array: Any, name: str | None = None) -> Any:
        if not _is_array(array):
            raise ValueError("a tensor has no data")
        if self._return_numpy or array.dtype.newbyteorder("=") not in TENSOR_DTYPES:
            return resolved(array)
        if isinstance(array, StoredArray):
            tensor = array.tensor()
        elif name and id(array) not in self._taken:  # Its first use needs no copy.
            self._taken[id(array)] = array
            tensor = tensor_on(array)
        else:
            tensor = to_tensor(array)
        if name:
            tensor.name = name
        return tensor

    def pair(self, node: Any) -> Any:
        if not _is_named_array(node):
            return node
        self.found_pair = True
        return self.array(node[1], node[0])

    def bare(self, node: Any) -> Any:
        if type(node) in OPAQUE_CONTAINERS:  # As in Paddle, its arrays stay arrays.
            substitute(node, resolved, self.done)
        return self.array(node) if _is_array(node) else node


def read(stream: IO[bytes], return_numpy: bool, keep_name_table: bool, trusted: bool) -> Any:
    obj, revive = unpickle(stream, trusted), _Reviver(return_numpy)
    if isinstance(obj, dict):
        _join_large_arrays(obj, trusted)
        if _NAME_TABLE in obj:
            names = obj[_NAME_TABLE] if keep_name_table else obj.pop(_NAME_TABLE)
            for key, name in names.items():
                obj[key] = revive.array(obj[key], name)
            return substitute(obj, resolved)
    obj = substitute(obj, revive.pair)
    return substitute(obj, resolved if revive.found_pair else revive.bare, revive.done)
