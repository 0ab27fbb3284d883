"""Serves the two tables through the import system and modules' ``__getattr__``."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from oarlock._compat.internals import INTERNALS
from oarlock._compat.unimplemented import UNIMPLEMENTED

# Every module of the tables, with the packages above it. Paths leave out "oarlock".
_MODULES = {
    path.rsplit(".", cut)[0]
    for path in (*INTERNALS, *UNIMPLEMENTED)
    for cut in range(path.count(".") + 1)
}


@functools.cache
def _children() -> dict[str, list[str]]:
    children: dict[str, list[str]] = {}
    for package, _, name in (path.rpartition(".") for path in _MODULES):
        children.setdefault(package, []).append(name)
    return children


def _join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _placeholder(path: str, members: Sequence[str] = ()) -> type:
    """A class without a metaclass, so that it can be a base beside any other."""

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"paddle.{path} is not implemented in Oarlock")

    module, _, name = f"oarlock.{path}".rpartition(".")
    body: dict[str, object] = {member: _placeholder(f"{path}.{member}") for member in members}
    body |= {"__new__": refuse, "__init__": refuse, "__module__": module, "_unimplemented": True}
    return type(name, (), body | {"__doc__": "Not implemented."})


def is_placeholder(value: object) -> bool:
    """Whether this stands for a name that is not implemented, or is a module without a file."""
    if isinstance(value, ModuleType):
        return value.__loader__ is _FINDER
    return isinstance(value, type) and "_unimplemented" in vars(value)


@functools.cache
def _lookup(path: str, name: str) -> Any:
    for source, words in INTERNALS.get(path, {}).items():
        for word in words.split():
            theirs, _, ours = word.partition("=")
            if theirs == name:
                return getattr(importlib.import_module(_join("oarlock", source)), ours or name)
    words_of = [word.split(".") for word in UNIMPLEMENTED.get(path, "").split()]
    if found := [word[1:] for word in words_of if word[0] == name]:
        return _placeholder(_join(path, name), [word[0] for word in found if word])
    if _join(path, name) in _MODULES:
        return importlib.import_module(_join("oarlock", path, name))
    raise AttributeError(f"module {_join('oarlock', path)!r} has no attribute {name!r}", name=name)


def _extend(module: ModuleType) -> None:
    path = module.__name__.partition(".")[2]
    own = vars(module).get("__getattr__")

    def get(name: str) -> Any:
        if own is not None:
            try:
                return own(name)
            except AttributeError as error:
                if error.name not in (name, None):
                    raise
        return _lookup(path, name)

    vars(module)["__getattr__"] = get
    # Importing a module binds it in its package, where it would hide a function of its name.
    for name in _children().get(path, ()):
        if callable(function := vars(module).get(name)):
            importlib.import_module(_join("oarlock", path, name))
            vars(module)[name] = function


class _ExtendingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _extend(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "oarlock" or rest not in _MODULES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            loader: Any = self
            return ModuleSpec(name, loader, is_package=True)
        spec.loader = _ExtendingLoader(name, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _extend(module)


_FINDER = _Finder()
sys.meta_path.insert(0, _FINDER)


def install() -> None:
    """Extends ``oarlock`` itself, which was being imported before the finder existed."""
    _extend(sys.modules["oarlock"])
