"""The dicts in which a layer lists its parameters, buffers, sublayers and hooks.

Programs write to these dicts directly. A layer's members are also plain attributes, so that
``forward`` reads them at full speed, and therefore each dict reports its writes to the layer.

A program may also replace a registry by a plain dict, which reports nothing. The members of such a
dict are not copied to attributes; ``Layer.__getattr__`` finds them.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from oarlock._C import advance_program_epoch

if TYPE_CHECKING:
    from oarlock.nn.layer.layers import Layer


# Of several registries that hold a name, the first gives the attribute its value.
MEMBERS = ("_parameters", "_sub_layers", "_buffers")
_ABSENT: Any = object()


class Registry(dict[Any, Any]):
    """An ordered dict of members, which keeps the attributes of its layers up to date.

    Shallow copies of a layer share its registries, so there may be several owners.
    """

    __slots__ = ("owners",)

    def __init__(self, entries: Any = (), /) -> None:
        dict.__init__(self, entries)
        self.owners: list[weakref.ref[Layer]] = []

    def __del__(self) -> None:
        # An owner that outlives its registry has been given another through `__dict__`.
        for owner in self.owners:
            if (layer := owner()) is not None:
                with contextlib.suppress(AttributeError):
                    layer._attach_registries(self)

    @staticmethod
    def update_layer(layer: Layer, key: Any, old: object) -> None:
        """Sets or deletes the attribute ``key``, which was ``old``.

        As in Paddle, a member does not hide a method or another attribute.
        """
        state = vars(layer)
        holders = []
        for kind in MEMBERS:
            if key in state.get(kind, ()):
                holders.append(state[kind])
        if key in state:
            value = state[key]
            if value is not old and not any(value is None or value is x[key] for x in holders):
                return
        elif not isinstance(key, str) or hasattr(type(layer), key):
            return
        if holders and type(holders[0]) is Registry:
            state[key] = holders[0][key]
        else:
            state.pop(key, None)

    @staticmethod
    def adopt(layer: Layer) -> None:
        """Prepares ``layer`` for a program's own dict in the place of such a registry."""
        layer._need_getattr()

    def _report(self, key: Any, old: object) -> None:
        advance_program_epoch()
        self._update_owners(key, old)

    def lend(self, key: Any, value: Any) -> None:
        """Sets a member that will be set back before any static function can replay a trace."""
        old = self[key]
        super().__setitem__(key, value)
        self._update_owners(key, old)

    def _update_owners(self, key: Any, old: object) -> None:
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

    def copy(self) -> Registry:
        return type(self)(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), None, None, iter(self.items())


class RegistryAttribute:
    """An attribute of ``Layer`` that holds a registry, or the dict that a program assigned.

    Reading it attaches the layer, whose state may have been copied past ``__setstate__``.
    """

    def __init__(self, kind: type[Registry] = Registry) -> None:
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
        return self.install(layer, self._kind() if registry is None else registry)

    def __set__(self, layer: Any, entries: Mapping[Any, Any]) -> None:
        if not isinstance(entries, Mapping):
            raise TypeError(f"{self._name} must be a dict, got {type(entries).__name__}")
        registry = self.install(layer, entries, vars(layer).get(self._name))
        for key in registry:
            layer._registry_changed(registry, key)

    def install(self, layer: Layer, entries: Any, replaced: Any = None) -> Registry:
        """Gives the registry to ``layer``, whose attributes so far show those of ``replaced``."""
        vars(layer)[self._name] = entries
        if type(entries) is self._kind:
            others = (x for x in entries.owners if x() is not None and x() is not layer)
            entries.owners = [*others, weakref.ref(layer)]
        else:
            self._kind.adopt(layer)
        replaced = replaced or {}
        for key in {**replaced, **entries}:
            self._kind.update_layer(layer, key, replaced.get(key))
        return entries
