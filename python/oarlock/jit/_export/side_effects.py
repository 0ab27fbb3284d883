"""Detects assignments and mutations that a branch or a loop body makes while it is traced."""

from __future__ import annotations

import contextlib
import types
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oarlock._C import Tensor
from oarlock.jit._export.sandbox import same_objects
from oarlock.jit._guards.code import Origin, origin_of
from oarlock.nn.layer._registry import MEMBERS
from oarlock.nn.layer.layers import Layer

# Prefixes of the names under which Python and to_static keep their caches.
_CACHES = ("__", "_static_methods")


class Snapshot:
    """The closures and globals of some functions, and the attributes of some layers."""

    def __init__(self, functions: Sequence[Any], layers: Sequence[Mapping[str, Any]]) -> None:
        self._functions, self._layers = functions, layers
        self._variables = [dict(scope) for scope in self._scopes()]
        named = [*map(closure_of, functions), *map(_named_globals, functions), *layers]
        self._containers = _containers_in(named)

    def _scopes(self) -> list[Mapping[str, Any]]:
        modules = [getattr(function, "__globals__", {}) for function in self._functions]
        return [*map(closure_of, self._functions), *modules, *self._layers]

    def assignments(self) -> Iterator[tuple[str, Any]]:
        """The variables that were bound since the snapshot, with their new values."""
        for old, new in zip(self._variables, self._scopes(), strict=True):
            for name, value in new.items():
                if (name not in old or old[name] is not value) and not name.startswith(_CACHES):
                    yield name, value

    def mutations(self) -> Iterator[str]:
        """The variables that reach a container whose items have changed."""
        for name, container, items in self._containers:
            if not same_objects(_contents_of(container), items):
                yield name


def closure_of(function: Any) -> dict[str, Any]:
    """The variables that a function shares with the functions around it."""
    contents = {}
    names = getattr(getattr(function, "__code__", None), "co_freevars", ())
    for name, cell in zip(names, getattr(function, "__closure__", None) or (), strict=False):
        with contextlib.suppress(ValueError):  # It is not yet assigned.
            contents[name] = cell.cell_contents
    return contents


def _named_globals(function: Any) -> dict[str, Any]:
    codes = [code] if (code := getattr(function, "__code__", None)) else []
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    scope = getattr(function, "__globals__", {})
    return {name: scope[name] for code in codes for name in code.co_names if name in scope}


def _contents_of(value: Any) -> list[Any]:
    """The items of a container, or the attributes of a user's object other than a layer."""
    if isinstance(value, (list, tuple, set, deque)):
        return list(value)
    is_own = origin_of(str(type(value).__module__)) is Origin.USER
    if isinstance(value, types.SimpleNamespace) or (is_own and not isinstance(value, Layer)):
        value = getattr(value, "__dict__", None)
    return [*value, *value.values()] if isinstance(value, dict) else []


def _containers_in(scopes: Sequence[Mapping[str, Any]]) -> list[tuple[str, Any, list[Any]]]:
    """Each container that a variable reaches: the variable's name, it, and its present items."""
    # A layer's registries only repeat its attributes.
    skipped = (*_CACHES, *MEMBERS, "_non_persistable_buffer_names_set")
    pending = [
        pair for scope in scopes for pair in scope.items() if not pair[0].startswith(skipped)
    ]
    found, seen = [], set()
    while pending:
        name, value = pending.pop()
        if id(value) not in seen and not isinstance(value, (int, float, str, Tensor)):
            seen.add(id(value))
            found.append((name, value, items := _contents_of(value)))
            pending += [(name, item) for item in items]
    return found
