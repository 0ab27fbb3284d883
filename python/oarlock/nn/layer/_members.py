"""Adding, removing and listing the members of a layer: its parameters, buffers and sublayers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from oarlock._C import advance_program_epoch
from oarlock.nn.layer._registry import MEMBERS, Registry

if TYPE_CHECKING:
    from oarlock.nn.layer.layers import Layer

_Member = TypeVar("_Member")


def join_path(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def distinct(named: Iterable[tuple[str, _Member]]) -> Iterator[tuple[str, _Member]]:
    seen = set()
    for name, member in named:
        if id(member) not in seen:
            seen.add(id(member))
            yield name, member


def members_in(layer: Layer, registry: str) -> list[tuple[str, Any]]:
    """The entries of one registry, but for those that are None."""
    return [entry for entry in layer.__dict__[registry].items() if entry[1] is not None]


def check_type(role: str, name: str, value: object, expected: type) -> None:
    if value is not None and not isinstance(value, expected):
        raise TypeError(
            f"{role} {name!r} must be a {expected.__name__} or None, got {type(value).__name__}"
        )


def check_new_name(layer: Layer, role: str, name: str, registry: Registry) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the name of a {role} must be a string, got {name!r}")
    if not name or "." in name:
        raise KeyError(f"the name of a {role} cannot be empty or hold a dot, got {name!r}")
    if name not in registry and hasattr(layer, name):
        raise KeyError(f"cannot add {role} {name!r}: the attribute exists already")


def register(layer: Layer, registry: Registry, name: str, value: object) -> None:
    if name not in registry:
        unregister(layer, name)
    store(layer, registry, name, value)


def store(layer: Layer, registry: Registry, name: str, value: object) -> None:
    registry[name] = value
    if type(registry) is not Registry:
        advance_program_epoch()
        vars(layer).pop(name, None)
        layer._registry_changed(registry, name)


def unregister(layer: Layer, name: str) -> None:
    state = vars(layer)
    for kind in MEMBERS:
        if name in state[kind]:
            del getattr(layer, kind)[name]
    layer._non_persistable_buffer_names_set.discard(name)


def named_members(
    root: Layer, registry: str, prefix: str, include_sublayers: bool, remove_duplicate: bool
) -> Iterator[tuple[str, Any]]:
    layers: Iterable[tuple[str, Layer]] = [(prefix, root)]
    if include_sublayers:
        layers = root.named_sublayers(
            prefix=prefix, include_self=True, remove_duplicate=remove_duplicate
        )
    members = (
        (join_path(path, name), member)
        for path, layer in layers
        for name, member in members_in(layer, registry)
    )
    return distinct(members) if remove_duplicate else members


def is_descriptor(layer: Layer, name: str) -> bool:
    """Whether setting ``name`` runs a descriptor of the class.

    ``Layer`` writes every other attribute through ``vars``, which ``jit.save`` can redirect.
    """
    is_special = name in ("__class__", "__dict__")  # On a class, these are no descriptors.
    return is_special or hasattr(type(getattr(type(layer), name, None)), "__set__")
