"""Telling calls apart by the arguments and results that are no tensors."""

from __future__ import annotations

import dataclasses
import enum
import itertools
import struct
import weakref
from collections.abc import Hashable
from types import SimpleNamespace
from typing import Any

import numpy as np

from oarlock._C import Tensor, dtype
from oarlock._conversion import is_pandas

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


def key_of(value: Any, tensors: list[Tensor], any_object: bool = True) -> Hashable:
    """All that matters of ``value`` but its tensors, which it appends to ``tensors``.

    Numbers count by type and bits, so 1, 1.0 and True differ, and so do 0.0 and -0.0. Without
    ``any_object``, an object that may hold tensors has no key.
    """
    kind: Any = type(value)
    if isinstance(value, Tensor):
        tensors.append(value)
        return Tensor
    if kind in _BY_VALUE:
        return kind, value
    if kind in (float, complex):
        return kind, struct.pack("dd", value.real, value.imag)
    if isinstance(value, (list, tuple)):
        return kind, *(key_of(item, tensors, any_object) for item in value)
    if isinstance(value, dict):
        return kind, *(key_of(item, tensors, any_object) for item in value.items())
    if kind is slice:
        return kind, key_of((value.start, value.stop, value.step), tensors, any_object)
    if isinstance(value, np.generic):
        return kind, value.tobytes()
    if any_object and kind is SimpleNamespace:
        return kind, key_of(vars(value), tensors)
    if any_object and hasattr(kind, "__dataclass_fields__"):
        fields = [getattr(value, field.name, None) for field in dataclasses.fields(kind)]
        return kind, key_of(fields, tensors)
    if isinstance(value, (np.ndarray, set)) or is_pandas(value) or not kind.__weakrefoffset__:
        raise NoKey(kind.__name__)
    if not any_object and not isinstance(value, (enum.Enum, type)):
        raise NoKey(kind.__name__)
    return _Identity(value)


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
