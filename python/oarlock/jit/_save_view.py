"""The copies that the saving thread works on. _save_isolation.py leads it to them."""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import random
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.jit._save_draws import PrivateDraws
from oarlock.nn._layer import Layer

_COPIED_WHOLE = (np.ndarray, np.random.Generator, np.random.RandomState, random.Random)


class PrivateView:
    def __init__(
        self, layers: Iterable[Layer], copies_tensors: bool, redirects: Callable[[type], bool]
    ) -> None:
        """Layers other than these join when they are first read, and share their tensors.

        ``redirects(kind)`` tries to make that class's objects come here for their attributes.
        """
        self.draws = PrivateDraws()
        self._redirects = redirects
        # Both by the id of the original, which they keep alive.
        self._attributes: dict[int, tuple[Layer, dict[str, Any]]] = {}
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, Tensor] = {}
        self._helpers: dict[int, tuple[Any, dict[str, Any] | None]] = {}
        self._copies_tensors = copies_tensors
        for layer in layers:
            self.attributes_of(layer)
        self._copies_tensors = False

    def attributes_of(self, layer: Layer) -> dict[str, Any]:
        if id(layer) not in self._attributes:
            live = object.__getattribute__(layer, "__dict__")
            is_being_made = "_parameters" not in live
            self._attributes[id(layer)] = layer, live if is_being_made else self._copy(live)
        return self._attributes[id(layer)][1]

    def attributes_of_helper(self, value: Any) -> dict[str, Any] | None:
        """Its ``__dict__`` and slots, or None for an object that no layer has led to."""
        if id(value) not in self._helpers:
            return None
        _, attributes = self._helpers[id(value)]
        if attributes is None:  # Helpers may lead to much that the model never reads.
            live = live_attributes(value)
            attributes = {name: self._copy(item) for name, item in live.items()}
            self._helpers[id(value)] = value, attributes
        return attributes

    def scopes(self) -> list[dict[str, Any]]:
        return [attributes for _, attributes in self._attributes.values()]

    def original(self, tensor: Tensor) -> Tensor:
        return self._originals.get(id(tensor), tensor)

    def private(self, tensor: Tensor) -> Tensor:
        return self._copies.get(id(tensor), (None, tensor))[1]

    def live_tensors(self) -> Iterator[Tensor]:
        """Those that the originals of the copied lists and dicts hold now."""
        for live, twin in list(self._copies.values()):
            if live is not twin and isinstance(live, (dict, list, collections.deque)):
                items = list(live.values() if isinstance(live, dict) else live)
                yield from (item for item in items if isinstance(item, Tensor))

    def _copy(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        kind = type(value)
        if kind is tuple:
            items = tuple(map(self._copy, value))
            return value if all(a is b for a, b in zip(items, value, strict=True)) else items
        if issubclass(kind, Tensor):
            if not self._copies_tensors or not value.is_leaf or _C.has_hooks(value):
                return value
            twin = self._remember(value, copy.deepcopy(value))
            self._originals[id(twin)] = value
            return twin
        if kind in _COPIED_WHOLE:
            return self._remember(value, copy.deepcopy(value))
        if issubclass(kind, Layer):
            return value
        if issubclass(kind, (dict, list, set, collections.deque)) or _is_record(value):
            try:
                return self._copy_container(value)
            except (AttributeError, KeyError, TypeError):  # It is frozen, as some settings are.
                return self._remember(value, value)
        if id(value) not in self._helpers and self._redirects(kind):
            self._helpers[id(value)] = value, None
        return value  # A program may tell any other object from its copy.

    def _copy_container(self, value: Any) -> Any:
        twin = self._remember(value, copy.copy(value))
        if isinstance(value, set):
            return twin
        source, target = (vars(value), vars(twin)) if _is_record(value) else (value, twin)
        is_dict = isinstance(source, dict)
        for key, item in list(source.items() if is_dict else enumerate(target)):
            inner = self._copy(item)
            if inner is not item or (is_dict and key not in target):
                target[key] = inner
        return twin

    def _remember(self, value: Any, twin: Any) -> Any:
        self._copies[id(value)] = value, twin
        return twin


def _is_record(value: Any) -> bool:
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return kind.__hash__ is None and hasattr(value, "__dict__")  # Mutable, and equal by value.
    return kind is types.SimpleNamespace


def _slots_of(kind: type) -> dict[str, Any]:
    members = (item for owner in kind.__mro__ for item in vars(owner).items())
    return {name: x for name, x in members if type(x) is types.MemberDescriptorType}


def live_attributes(helper: Any) -> dict[str, Any]:
    kind = type(helper)
    attributes = dict(object.__getattribute__(helper, "__dict__")) if kind.__dictoffset__ else {}
    for name, slot in _slots_of(kind).items():
        with contextlib.suppress(AttributeError):  # It is empty.
            attributes[name] = slot.__get__(helper)
    return attributes
