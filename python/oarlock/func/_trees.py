"""Nests as the flat lists that the C++ transforms take."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import leaves, map_sorted

Function = Callable[..., Any]


def tensors_of(nest: Any, op: str, role: str) -> list[Tensor]:
    """The leaves, which must all be tensors."""
    found = leaves(nest)
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise TypeError(f"{op}: {role} must hold only tensors, not a {type(leaf).__name__}")
    return found


def with_leaves(nest: Any, values: Iterable[Any]) -> Any:
    """A nest of the same structure."""
    rest = iter(values)
    return map_sorted(lambda _: next(rest), nest)


def spread(prefix: Any, nest: Any, op: str, role: str) -> list[Any]:
    """An item for each leaf of ``nest``. A leaf of ``prefix`` stands for all that lies below it."""
    if isinstance(prefix, dict):
        if isinstance(nest, dict) and prefix.keys() == nest.keys():
            keys = sorted(nest, key=str)
            return [x for key in keys for x in spread(prefix[key], nest[key], op, role)]
    elif isinstance(prefix, list | tuple):
        if isinstance(nest, list | tuple) and len(prefix) == len(nest):
            return [x for pair in zip(prefix, nest, strict=True) for x in spread(*pair, op, role)]
    else:
        return [prefix] * len(leaves(nest))
    raise ValueError(f"{op}: the structure of {role} does not match that of the values")


def matching_tensors(given: Any, nest: Any, op: str, role: str) -> list[Tensor]:
    """The leaves of ``given``, which has the structure of ``nest``."""
    found = tensors_of(given, op, role)
    if len(spread(given, nest, op, role)) != len(found):
        raise ValueError(f"{op}: the structure of {role} does not match that of the values")
    return found


def randomness_named(name: str, op: str) -> _C.Randomness:
    """The option of vmap."""
    if name not in ("error", "same", "different"):
        raise ValueError(f"{op}: randomness is 'error', 'same' or 'different', not {name!r}")
    return _C.Randomness[name]


def chunk_length(chunk_size: int | None, op: str) -> int:
    """Zero for no chunks."""
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"{op}: chunk_size={chunk_size} is less than 1")
    return chunk_size or 0


def named_after(func: Function, op: str) -> Callable[[Function], Function]:
    """Gives a transformed function the name of the original, but not its attributes."""
    if not callable(func):
        raise TypeError(f"{op}: expected a function, not a {type(func).__name__}")
    return functools.wraps(func, assigned=("__module__", "__name__", "__qualname__"), updated=())
