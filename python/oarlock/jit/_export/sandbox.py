"""Private copies of a model's attributes and of the random generators, for the thread that saves.

Tracing runs the user's code, which may change them. isolation.py routes the thread to the copies.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import copy
import dataclasses
import math
import operator
import random
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.layer.layers import Layer

_COPIED_WHOLE = (np.ndarray, np.random.Generator, np.random.RandomState, random.Random)
_GENERATORS: dict[Any, Any] = {
    random: random.random.__self__,  # type: ignore[attr-defined]
    np.random: np.random.rand.__self__,  # type: ignore[attr-defined]
}
_UNIFORM = ("rand", "random", "random_sample", "uniform")


def generator_functions() -> Iterator[tuple[Any, str]]:
    """The module and the name of each function that uses a global random generator."""
    for module, generator in _GENERATORS.items():
        for name in module.__all__:
            if name == "seed" or getattr(getattr(module, name), "__self__", None) is generator:
                yield module, name


class PrivateDraws:
    """Draws from copies of Python's and NumPy's global generators."""

    def __init__(self) -> None:
        self._copies: dict[Any, Any] = {}
        self._used: set[str] = set()
        self._quantile: float | None = None

    def call(self, module: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if module not in self._copies:
            self._copies[module] = copy.deepcopy(_GENERATORS[module])
        self._used.add(name)
        result = getattr(self._copies[module], name)(*args, **kwargs)
        if self._quantile is None or name not in _UNIFORM or type(result) is not float or kwargs:
            return result
        low, high = args if len(args) == 2 else (0, 1)
        return low + (high - low) * self._quantile

    def extremes(self) -> Iterator[None]:
        """Pins uniform draws to their minimum, then their maximum, to reach rare branches."""
        if "seed" in self._used or self._used.isdisjoint(_UNIFORM):
            return
        try:
            for quantile in (math.ulp(0), 1 - 1e-12):
                self._quantile = quantile
                yield
        finally:
            self._quantile = None


class _Container(NamedTuple):
    """A container that was copied, with the items that it and the copy had at that time."""

    live: Any
    live_items: list[Any]
    copied_items: list[Any]


class Sandbox:
    def __init__(
        self, layers: Iterable[Layer], copies_tensors: bool, redirects: Callable[[Any], bool]
    ) -> None:
        """Copies the attributes of ``layers``. Other layers are copied, without tensors, on use.

        ``redirects(value)`` routes an object's attribute accesses here, and returns whether it can.
        """
        self.draws = PrivateDraws()
        self._redirects = redirects
        # Both by the id of the original, which they keep alive.
        self._attributes: dict[int, tuple[Layer, dict[str, Any]]] = {}
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, Tensor] = {}
        self._objects: dict[int, tuple[Any, dict[str, Any] | None]] = {}
        self._containers: dict[int, _Container] = {}  # By the id of the copy.
        self._copies_tensors = copies_tensors
        for layer in layers:
            self.attributes_of(layer)
        self._copies_tensors = False

    def attributes_of(self, layer: Layer) -> dict[str, Any]:
        if id(layer) not in self._attributes:
            live = object.__getattribute__(layer, "__dict__")
            is_being_made = "_parameters" not in live
            self._attributes[id(layer)] = layer, live if is_being_made else self._copy(live)
            self._redirects(layer)
        return self._attributes[id(layer)][1]

    def attributes_of_object(self, value: Any) -> dict[str, Any] | None:
        """A copy of an object's ``__dict__`` and slots, or None if no layer reaches the object."""
        if id(value) not in self._objects:
            return None
        _, attributes = self._objects[id(value)]
        if attributes is None:  # Copied lazily: an object may reach much that is never read.
            live = live_attributes(value)
            attributes = {name: self._copy(item) for name, item in live.items()}
            self._objects[id(value)] = value, attributes
        return attributes

    def scopes(self) -> list[dict[str, Any]]:
        return [attributes for _, attributes in self._attributes.values()]

    def original(self, tensor: Tensor) -> Tensor:
        return self._originals.get(id(tensor), tensor)

    def private(self, tensor: Tensor) -> Tensor:
        return self._copies.get(id(tensor), (None, tensor))[1]

    def live_tensors(self) -> Iterator[Tensor]:
        """The tensors that the originals of the copied containers now hold."""
        for live, replica in list(self._copies.values()):
            if live is not replica and isinstance(live, (dict, list, collections.deque)):
                items = list(live.values() if isinstance(live, dict) else live)
                yield from (item for item in items if isinstance(item, Tensor))

    def has_outdated_copies(self) -> bool:
        return not all(_holds(x.live, x.live_items) for x in self._containers.values())

    @contextlib.contextmanager
    def sharing_unchanged(self) -> Iterator[None]:
        """Inside, the containers that this thread has only read are the originals again."""
        scopes = [*self.scopes(), *(x for _, x in self._objects.values() if x is not None)]
        copies = {id(replica) for live, replica in self._copies.values() if replica is not live}
        shared = [
            (scope, name, replica, self._containers[id(replica)].live)
            for scope in scopes
            for name, replica in scope.items()
            if id(replica) in copies and self._is_unchanged(replica, copies, set())
        ]
        try:
            for scope, name, _, live in shared:
                scope[name] = live
            yield
        finally:
            for scope, name, replica, live in shared:
                if scope.get(name) is live:
                    scope[name] = replica

    def _is_unchanged(self, value: Any, copies: set[int], seen: set[int]) -> bool:
        if isinstance(value, tuple):
            return all(self._is_unchanged(item, copies, seen) for item in value)
        if id(value) not in copies or id(value) in seen:
            return True
        seen.add(id(value))
        if id(value) not in self._containers or type(value).__module__.startswith("oarlock."):
            return False
        items = self._containers[id(value)].copied_items
        return _holds(value, items) and self._is_unchanged(tuple(items), copies, seen)

    def _copy(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        kind = type(value)
        if kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            items = getattr(kind, "_make", tuple)(map(self._copy, value))
            return value if all(map(operator.is_, items, value)) else items
        if issubclass(kind, Tensor):
            if not self._copies_tensors or not value.is_leaf or _C.has_hooks(value):
                return value
            replica = self._remember(value, copy.deepcopy(value))
            self._originals[id(replica)] = value
            return replica
        if kind in _COPIED_WHOLE:
            return self._remember(value, copy.deepcopy(value))
        if issubclass(kind, Layer):
            return value
        if issubclass(kind, (dict, list, set, collections.deque)) or _is_namespace(value):
            try:
                replica = self._copy_container(value)
            except (AttributeError, KeyError, TypeError):  # It is frozen, as some settings are.
                return self._remember(value, value)
            self._containers[id(replica)] = _Container(value, _items_of(value), _items_of(replica))
            return replica
        if id(value) not in self._objects and self._redirects(value):
            self._objects[id(value)] = value, None
        return value  # Not copied, since the model may compare its identity.

    def _copy_container(self, value: Any) -> Any:
        replica = self._remember(value, copy.copy(value))
        if isinstance(value, set):
            return replica
        source, target = (vars(value), vars(replica)) if _is_namespace(value) else (value, replica)
        is_dict = isinstance(source, dict)
        for key, item in list(source.items() if is_dict else enumerate(target)):
            inner = self._copy(item)
            if inner is not item or (is_dict and key not in target):
                target[key] = inner
        return replica

    def _remember(self, value: Any, replica: Any) -> Any:
        self._copies[id(value)] = value, replica
        return replica


def _is_namespace(value: Any) -> bool:
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return kind.__hash__ is None and hasattr(value, "__dict__")  # Mutable, and equal by value.
    return kind in (types.SimpleNamespace, argparse.Namespace)


def _items_of(container: Any) -> list[Any]:
    items = vars(container) if _is_namespace(container) else container
    return [*dict.keys(items), *dict.values(items)] if isinstance(items, dict) else list(items)


def _holds(container: Any, items: list[Any]) -> bool:
    return same_objects(_items_of(container), items)


def same_objects(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))


def slots_of(kind: type) -> dict[str, Any]:
    members = (item for owner in kind.__mro__ for item in vars(owner).items())
    return {name: x for name, x in members if type(x) is types.MemberDescriptorType}


def live_attributes(instance: Any) -> dict[str, Any]:
    kind = type(instance)
    attributes = dict(object.__getattribute__(instance, "__dict__")) if kind.__dictoffset__ else {}
    for name, slot in slots_of(kind).items():
        with contextlib.suppress(AttributeError):  # It is empty.
            attributes[name] = slot.__get__(instance)
    return attributes
