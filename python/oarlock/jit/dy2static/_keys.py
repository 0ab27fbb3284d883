"""Telling calls apart by the arguments and results that are no tensors."""

from __future__ import annotations

import dataclasses
import enum
import itertools
import struct
import weakref
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from oarlock._C import Tensor, are_plain_tensors, dtype
from oarlock.tensor._conversion import is_pandas

_BY_VALUE = (int, bool, str, bytes, type(None), type(...), range, dtype)
_numbers = itertools.count(1)


class NoKey(Exception):
    """A value may change without becoming another object."""


class _Identity:
    """Equal only to itself, for as long as the object lives. It does not keep that alive."""

    def __init__(self, value: object) -> None:
        self._reference = weakref.ref(value)
        self._id = id(value)

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        value = self._reference()
        return isinstance(other, _Identity) and value is not None and value is other._reference()


def key_of(value: Any, tensors: list[Tensor], objects: list[Any] | None = None) -> Hashable:
    """All that matters of ``value`` but its tensors, which it appends to ``tensors``.

    Numbers count by type and bits, so 1, 1.0 and True differ, and so do 0.0 and -0.0. What counts
    by identity, classes too, is appended to ``objects`` to be guarded. Without that list, an object
    that may hold tensors has no key.
    """
    kind: Any = type(value)
    if issubclass(kind, Tensor):
        tensors.append(value)
        if objects is None or are_plain_tensors((value,)):
            return Tensor
        objects.append(kind)
        return kind, value._name is None, *vars(value)
    if kind in _BY_VALUE:
        return kind, value
    if kind is tuple or kind is list or kind is dict:
        items = value.items() if kind is dict else value
        return kind, *[key_of(item, tensors, objects) for item in items]
    if kind in (float, complex):
        return kind, struct.pack("dd", value.real, value.imag)
    if kind is slice:
        return kind, key_of((value.start, value.stop, value.step), tensors, objects)
    if isinstance(value, np.generic):
        return kind, value.tobytes()
    if (contents := _contents(value, objects)) is not None:
        return kind, *(key_of(item, tensors, objects) for item in contents)
    if isinstance(value, (np.ndarray, set)) or is_pandas(value) or not kind.__weakrefoffset__:
        raise NoKey(kind.__name__)
    if objects is not None:
        objects.append(value)
    elif not isinstance(value, (enum.Enum, type)):
        raise NoKey(kind.__name__)
    return _Identity(value)


def _is_sparse(value: Any) -> bool:
    """A sparse tensor is a record of dense ones, which ``isinstance`` takes for a Tensor."""
    return isinstance(value, Tensor) and not issubclass(type(value), Tensor)


def _contents(value: Any, objects: list[Any] | None) -> Iterable[Any] | None:
    """The items and attributes of a record or a container's subclass; None for any other object."""
    kind: Any = type(value)
    if isinstance(value, (list, tuple)):
        items: Iterable[Any] = value
    elif isinstance(value, dict):
        items = value.items()
    elif objects is not None and (kind is SimpleNamespace or _is_sparse(value)):
        return vars(value).items()
    elif objects is not None and hasattr(kind, "__dataclass_fields__"):
        names = [field.name for field in dataclasses.fields(kind)]
        own = getattr(value, "__dict__", ())
        items = [getattr(value, name, None) for name in names if name not in own]
    else:
        return None
    if objects is None:
        return items
    objects.append(kind)
    factory = value.default_factory if isinstance(value, defaultdict) else None
    attributes = getattr(value, "__dict__", None) if kind.__dictoffset__ else None
    # A dict may be its own __dict__.
    return *items, factory, None if attributes is value else attributes


def identities_in(nest: Any, known: Container[int]) -> list[int]:
    """What ``is`` can tell of the containers and records in a nest, which count by their contents.

    For each: its address if that is ``known``, or else the position at which it first occurs.
    """
    parts = list(_parts_of(nest))  # Keeps temporary ones alive, so that no address repeats.
    first: dict[int, int] = {}
    return [id(x) if id(x) in known else first.setdefault(id(x), i) for i, x in enumerate(parts)]


def _parts_of(value: Any) -> Iterator[Any]:
    if (contents := _contents(value, [])) is not None:
        yield value
        for item in contents:
            yield from _parts_of(item)


class Numbering:
    """Gives each key a number that no other ever gets. It forgets all when it is full."""

    BOUND = 256

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def __getitem__(self, key: Hashable) -> int:
        if (number := self._numbers.get(key)) is None:
            if len(self._numbers) >= self.BOUND:
                self._numbers.clear()
            number = self._numbers[key] = next(_numbers)
        return number
