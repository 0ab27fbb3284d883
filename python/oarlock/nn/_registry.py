"""The dicts in which a layer lists its parameters, buffers, sublayers and hooks.

Programs write to these dicts directly. A layer's members are also plain attributes, so that
``forward`` reads them at full speed, and therefore each dict reports its writes to the layer.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from oarlock._C import advance_program_epoch

if TYPE_CHECKING:
    from oarlock.nn._layer import Layer

# Of several registries that hold a name, the first gives the attribute its value.
MEMBERS = ("_parameters", "_sub_layers", "_buffers")
_ABSENT: Any = object()


class Registry(dict[Any, Any]):
    """An ordered dict of members, which keeps the attributes of its layers up to date.

    Shallow copies of a layer share its registries, so there may be several owners.
    """

    __slots__ = ("owners",)

    def __init__(self, entries: Any = (), /) -> None:
        super().__init__(entries)
        self.owners: list[weakref.ref[Layer]] = []

    def attach(self, layer: Layer, replaced: Mapping[Any, Any]) -> None:
        """Makes ``layer`` an owner, whose attributes so far show the entries of ``replaced``."""
        others = (owner for owner in self.owners if owner() is not None and owner() is not layer)
        self.owners = [*others, weakref.ref(layer)]
        for key in {**replaced, **self}:
            self.update_layer(layer, key, replaced.get(key))

    def update_layer(self, layer: Layer, key: Any, old: object) -> None:
        """Sets or deletes the attribute ``key``, which was ``old``.

        As in Paddle, a member does not hide a method or another attribute.
        """
        state = vars(layer)
        members = [state[kind][key] for kind in MEMBERS if key in state.get(kind, ())]
        if key in state:
            if not any(state[key] is member for member in (old, None, *members)):
                return
        elif not isinstance(key, str) or hasattr(type(layer), key):
            return
        if members:
            state[key] = members[0]
        else:
            state.pop(key, None)

    def _report(self, key: Any, old: object) -> None:
        advance_program_epoch()
        for owner in self.owners:
            if (layer := owner()) is not None:
                self.update_layer(layer, key, old)
                layer._registry_changed(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        old = self.get(key, _ABSENT)
        if old is not value:
            super().__setitem__(key, value)
            self._report(key, old)

    def __delitem__(self, key: Any) -> None:
        self._report(key, super().pop(key))

    def pop(self, key: Any, default: Any = _ABSENT) -> Any:
        if key not in self and default is not _ABSENT:
            return default
        value = self[key]
        del self[key]
        return value

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        if not self:
            raise KeyError("popitem: the dict is empty")
        key = next(reversed(self) if last else iter(self))
        return key, self.pop(key)

    def clear(self) -> None:
        while self:
            self.popitem()

    def setdefault(self, key: Any, default: Any = None) -> Any:
        self[key] = self.get(key, default)
        return self[key]

    def update(self, entries: Any = (), /, **named: Any) -> None:
        for key, value in dict(entries, **named).items():
            self[key] = value

    def __ior__(self, entries: Any) -> Registry:  # type: ignore[misc]
        self.update(entries)
        return self

    def move_to_end(self, key: Any, last: bool = True) -> None:
        """As ``OrderedDict``'s."""
        moved = {key: super().pop(key)}
        entries = {**self, **moved} if last else {**moved, **self}
        super().clear()
        super().update(entries)
        advance_program_epoch()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), None, None, iter(self.items())


class RegistryAttribute:
    """An attribute of ``Layer`` that holds a registry. Assigning a dict copies its entries.

    Reading it attaches the layer, whose state may have been copied past ``__setstate__``.
    """

    def __init__(self, kind: Callable[..., Registry] = Registry) -> None:
        self._kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, layer: Any, owner: type | None = None) -> Registry:
        if layer is None:
            return self  # type: ignore[return-value]
        state = vars(layer)
        registry = state.get(self._name)
        if type(registry) is self._kind and weakref.ref(layer) in registry.owners:
            return registry
        if "_parameters" not in state:
            raise AttributeError(f"call super().__init__() before using {self._name!r}")
        return self._install(layer, {} if registry is None else registry)

    def __set__(self, layer: Any, entries: Mapping[Any, Any]) -> None:
        if not isinstance(entries, Mapping):
            raise TypeError(f"{self._name} must be a dict, got {type(entries).__name__}")
        registry = self._install(layer, entries)
        for key in registry:
            layer._registry_changed(registry, key)

    def _install(self, layer: Layer, entries: Any) -> Registry:
        registry: Registry = entries if type(entries) is self._kind else self._kind(entries)
        replaced = vars(layer).get(self._name, {})
        vars(layer)[self._name] = registry
        registry.attach(layer, replaced)
        return registry
