"""Giving the thread that saves a private view of every layer, which other threads do not see.

A copy of the model would not do: hooks, lambdas and globals would still lead to the original. So
while any thread saves, ``Layer`` has a ``__getattribute__`` that sends a saving thread to a copy of
the layer's ``__dict__``. The layers themselves, and so their identities, stay.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import copy
import dataclasses
import inspect
import random
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn._layer import Layer, speed_up_lookup

_COPIED_WHOLE = (np.ndarray, np.random.Generator, np.random.RandomState, random.Random)
_ABSENT: Any = object()
_builtin_len = len


class PrivateView:
    def __init__(self, layers: Iterable[Layer], copies_tensors: bool) -> None:
        """Layers other than these join when they are first read, and share their tensors."""
        # Both by the id of the original, which they keep alive.
        self._attributes: dict[int, tuple[Layer, dict[str, Any]]] = {}
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, Tensor] = {}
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


class _Thread(threading.local):
    view: PrivateView | None = None


_thread = _Thread()
_lock = threading.Lock()
_view_count = 0


def _get_attribute(layer: Layer, name: str) -> Any:
    if (view := _thread.view) is not None:
        attributes = view.attributes_of(layer)
        if name == "__dict__":
            return attributes
        value = attributes.get(name, _ABSENT)
        if value is not _ABSENT and not inspect.isdatadescriptor(getattr(type(layer), name, None)):
            return value
    return object.__getattribute__(layer, name)


def _traced_len(value: Any, /) -> Any:
    """The built-in ``len`` turns whatever ``__len__`` returns into a plain int."""
    is_recorded = _C.recorder() is not None and isinstance(value, Tensor)
    if is_recorded and type(value).__len__ is Tensor.__len__ and value.ndim > 0:
        return value.shape[0]
    return _builtin_len(value)


def _count_view(change: int) -> None:
    global _view_count
    with _lock:
        _view_count += change
        if change > 0 and _view_count == 1:
            Layer.__getattribute__ = _get_attribute  # type: ignore[method-assign,assignment]
            builtins.len = _traced_len
        elif _view_count == 0:
            del Layer.__getattribute__
            speed_up_lookup(Layer)
            builtins.len = _builtin_len


@contextlib.contextmanager
def private_view(layers: Iterable[Layer], copies_tensors: bool) -> Iterator[PrivateView]:
    """Inside, what this thread does to layers is private, and ``len`` of a tensor is traced."""
    outer, _thread.view = _thread.view, PrivateView(layers, copies_tensors)
    _count_view(1)
    try:
        yield _thread.view
    finally:
        _thread.view = outer
        _count_view(-1)
