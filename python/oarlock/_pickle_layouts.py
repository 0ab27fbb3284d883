"""Paddle's two ways of putting tensors in a pickle. docs/checkpoints.md describes both."""

from __future__ import annotations

import pickle
import types
import warnings
from typing import IO, Any

import numpy as np

import oarlock
from oarlock._C import Tensor
from oarlock._conversion import whole_array
from oarlock._typing import Size
from oarlock._unpickle import ARRAY_KINDS, STAND_INS, substitute, unpickle_data

_NAME_TABLE = "StructuredToParameterName@@"
_PIECE_TABLE = "UnpackBigParamInfor@@"
# Protocols before 4 cannot hold 4 GiB in one string, so Paddle cuts large arrays up.
_MAX_PIECE_BYTES = 2**30 - 1


def _holds_tensor(node: Any, seen: set[int]) -> bool:
    if not isinstance(node, dict | list | tuple):
        return isinstance(node, Tensor)
    if id(node) in seen:
        return False
    seen.add(id(node))
    items = node.values() if isinstance(node, dict) else node
    return any(_holds_tensor(item, seen) for item in items)


def _is_state_dict(obj: Any) -> bool:
    return isinstance(obj, dict) and all(
        isinstance(value, Tensor) or (isinstance(value, dict) and not _holds_tensor(value, set()))
        for value in obj.values()
    )


def _cut_large_arrays(flat: dict[Any, Any]) -> None:
    table = {}
    for key, array in list(flat.items()):
        if isinstance(array, np.ndarray) and array.nbytes > _MAX_PIECE_BYTES:
            length = _MAX_PIECE_BYTES // array.itemsize
            elements = flat.pop(key).ravel()
            starts = enumerate(range(0, array.size, length))
            pieces = {f"{key}@@.{i}": elements[start : start + length] for i, start in starts}
            table[key] = {"OriginShape": array.shape, "slices": list(pieces)}
            flat.update(pieces)
    if table:
        flat[_PIECE_TABLE] = table


def _join_large_arrays(flat: dict[Any, Any]) -> None:
    for key, cut in flat.pop(_PIECE_TABLE, {}).items():
        pieces = [flat.pop(name) for name in cut["slices"]]
        flat[key] = np.concatenate(pieces).reshape(cut["OriginShape"])


def _refused_by_load(obj: Any) -> str | None:
    if isinstance(obj, type | types.FunctionType | types.BuiltinFunctionType):
        module, name = obj.__module__, obj.__qualname__
        return None if name in STAND_INS.get(module, {}) else f"{module}.{name}"
    if isinstance(obj, np.dtype):
        return None if obj.kind in ARRAY_KINDS else f"NumPy's dtype {obj}"
    # These are pickled by name, like functions.
    return str(obj) if isinstance(obj, oarlock.dtype | np.ufunc) else None


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return tuple, ((obj.name, whole_array(obj)),)
        if isinstance(obj, oarlock.nn.Layer):
            raise ValueError("save: a Layer cannot be saved; save its state_dict()")
        if isinstance(obj, Size):
            return tuple, (tuple(obj),)
        if isinstance(obj, np.memmap):  # Only the values are written, so it is a plain array.
            return np.asarray(obj).__reduce__()
        if culprit := _refused_by_load(obj):
            message = f"load will need trusted=True for this file, because it refers to {culprit}"
            warnings.warn(message, stacklevel=4)
        return NotImplemented


def write(obj: Any, stream: IO[bytes], protocol: int) -> None:
    if _is_state_dict(obj):
        tensors = {key: value for key, value in obj.items() if isinstance(value, Tensor)}
        obj = {**obj, **{key: whole_array(tensor) for key, tensor in tensors.items()}}
        obj[_NAME_TABLE] = {key: tensor.name for key, tensor in tensors.items()}
        if protocol < 4:
            _cut_large_arrays(obj)
    _Pickler(stream, protocol).dump(obj)


def _is_named_array(node: Any) -> bool:
    return (
        isinstance(node, tuple)
        and len(node) == 2
        and isinstance(node[0], str)
        and isinstance(node[1], np.ndarray)
    )


def read(stream: IO[bytes], return_numpy: bool, keep_name_table: bool, trusted: bool) -> Any:
    def revive(array: np.ndarray, name: str | None = None) -> Any:
        no_such_dtype = array.dtype.kind not in "biufc" or array.dtype in (np.uint32, np.uint64)
        if return_numpy or no_such_dtype:
            return array
        tensor = oarlock.to_tensor(array)
        if name:
            tensor.name = name
        return tensor

    obj = pickle.load(stream, encoding="latin1") if trusted else unpickle_data(stream)
    if isinstance(obj, dict):
        _join_large_arrays(obj)
        if _NAME_TABLE in obj:
            names = obj[_NAME_TABLE] if keep_name_table else obj.pop(_NAME_TABLE)
            for key, name in names.items():
                obj[key] = revive(obj[key], name)
            return obj

    found_pair = False

    def revive_pair(node: Any) -> Any:
        nonlocal found_pair
        if not _is_named_array(node):
            return node
        found_pair = True
        return revive(node[1], node[0])

    obj = substitute(obj, revive_pair)
    if found_pair:
        return obj
    return substitute(obj, lambda node: revive(node) if isinstance(node, np.ndarray) else node)
