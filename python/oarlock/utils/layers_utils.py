"""Paddle's functions on nests of lists, tuples and dicts. Dicts go by sorted keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock._arguments import quote
from oarlock._nests import leaves, map_nest


def is_sequence(seq: Any) -> bool:
    """Whether this is a dict, or a sequence other than a string."""
    return isinstance(seq, (dict, Sequence)) and not isinstance(seq, str)


def flatten(nest: Any) -> list[Any]:
    """The leaves in order."""
    return leaves(nest, key=None)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """A nest like ``structure``, with these leaves. It undoes ``flatten``."""
    if not is_sequence(flat_sequence):
        raise TypeError(f"pack_sequence_as: needs a sequence, got {quote(flat_sequence)}")
    if (wanted := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"pack_sequence_as: got {len(flat_sequence)} leaves for {wanted} places")
    rest = iter(flat_sequence)
    return map_nest(lambda _: next(rest), structure, copies_all=True, sorts=True, key=None)


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """A nest like the first, of ``func`` applied to the corresponding leaves of all."""
    flat = [flatten(nest) for nest in structure]
    if len(counts := {len(each) for each in flat}) != 1:
        raise ValueError(f"map_structure: the nests have {sorted(counts)} leaves")
    return pack_sequence_as(structure[0], [func(*items) for items in zip(*flat, strict=True)])
