"""NumPy arrays among the arguments of a ``full_graph`` function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock._C import Tensor
from oarlock._nests import any_leaf, map_nest
from oarlock.tensor.creation import to_tensor


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def holds_array(nest: Any) -> bool:
    """Whether lists, tuples and dicts hold an array of numbers."""
    try:
        return any_leaf(_is_numeric, nest)
    except RecursionError:
        return False


def call_with_tensors(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Passes a tensor for each array. What the function writes to it reaches the array too."""
    pairs: dict[int, tuple[Any, Tensor, int]] = {}

    def convert(value: Any) -> Any:
        if not _is_numeric(value):
            return value
        if id(value) not in pairs:
            tensor = to_tensor(value)
            pairs[id(value)] = value, tensor, tensor.inplace_version
        return pairs[id(value)][1]

    # A container without arrays stays the caller's own, since the function may change it.
    def convert_all(nest: Any) -> Any:
        return map_nest(convert, nest) if holds_array(nest) else nest

    try:
        return function(*map(convert_all, args), **{k: convert_all(x) for k, x in kwargs.items()})
    finally:
        for array, tensor, version in pairs.values():
            if tensor.inplace_version != version:
                array[...] = tensor.numpy().reshape(array.shape)
