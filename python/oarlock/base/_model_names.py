"""Paths such as ``Net.encoder.layers.2.attn``, by which the tools name layers and parameters.

A layer does not know its parent, so all are listed here, weakly.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock import _C

if TYPE_CHECKING:
    from oarlock.nn import Layer


class _Entry(weakref.ref[Any]):
    __slots__ = ("is_linked", "parent", "root_name")
    is_linked: bool
    parent: tuple[_Entry, str] | None
    root_name: str | None


# Every live layer and parameter by id, the oldest first.
_layers: dict[int, _Entry] = {}
_parameters: dict[int, _Entry] = {}
_linked_at = -1  # The program epoch, which every change to a layer advances.


def _register(registry: dict[int, _Entry], member: object) -> _Entry:
    key = id(member)
    entry = _Entry(member, lambda _: registry.pop(key, None))
    entry.is_linked, entry.parent, entry.root_name = False, None, None
    return registry.setdefault(key, entry)


def add_layer(layer: Layer) -> None:
    """Lists a new layer."""
    _register(_layers, layer)


def add_parameter(parameter: _C.Tensor) -> None:
    """Lists a new parameter, which may never belong to a layer."""
    _register(_parameters, parameter)


def _members(layer: Layer | None, registry: str) -> list[tuple[str, Any]]:
    found = list(getattr(layer, registry, {}).items())
    return [(name, member) for name, member in found if member is not None]


def _link_layers() -> None:
    """Finds each layer's parent. A shared layer goes to the oldest model that holds it."""
    global _linked_at
    _linked_at = _C.program_epoch()
    entries = _layers.copy()
    children = {
        key: [(name, id(child)) for name, child in _members(entry(), "_sub_layers")]
        for key, entry in entries.items()
    }
    owned = {key for members in children.values() for _, key in members}

    def link(key: int, parent: tuple[_Entry, str] | None) -> None:
        if (entry := entries.pop(key, None)) is not None:
            entry.is_linked, entry.parent = True, parent
            for name, child in children[key]:
                link(child, (entry, name))

    for key in sorted(entries, key=owned.__contains__):
        link(key, None)


def _path_of(entry: _Entry) -> str:
    """Models of one class are told apart as ``Net``, ``Net#2``. Each keeps its name."""
    if entry.parent is not None:
        return f"{_path_of(entry.parent[0])}.{entry.parent[1]}"
    if entry.root_name is None:
        stem = type(entry()).__name__
        taken = {other.root_name for other in list(_layers.values()) if other.parent is None}
        names = itertools.chain([stem], (f"{stem}#{n}" for n in itertools.count(2)))
        entry.root_name = next(name for name in names if name not in taken)
    return entry.root_name


def _observed_forward(
    layer: Layer, forward: Callable[..., Any], outer_path: str
) -> Callable[..., Any]:
    if id(layer) not in _layers:
        add_layer(layer)
    entry = _layers[id(layer)]
    is_bare = not (_members(layer, "_parameters") or _members(layer, "_sub_layers"))
    # A model that makes layers or assigns to them as it runs is not searched again for each.
    is_stale = not outer_path and _linked_at != _C.program_epoch()
    if is_stale or not (entry.is_linked or (outer_path and is_bare)):
        _link_layers()
    if outer_path and entry.parent is None and is_bare:
        path = f"{outer_path}.{type(layer).__name__}"  # As in nn.ReLU()(x).
    else:
        path = _path_of(entry)
    return lambda *args, **kwargs: _C.call_in_layer(
        path, functools.partial(forward, *args, **kwargs)
    )


def _named_parameters() -> list[tuple[str, Any]]:
    _link_layers()
    owned = [
        (f"{_path_of(entry)}.{name}", parameter)
        for entry in list(_layers.values())
        for name, parameter in _members(entry(), "_parameters")
    ]
    alive = (entry() for entry in list(_parameters.values()))
    return owned + [(parameter.name, parameter) for parameter in alive if parameter is not None]


_C.set_model_hooks(_observed_forward, _named_parameters)
