"""Guards on all the Python state that a call could reach.

The walk starts at the static function and its arguments. It follows the items of containers, the
closures, defaults and globals of the functions that ran, and the attributes that their code names.
The order of its guards matters; see Note [Borrowed pointers] in python/bindings/jit/guards.h.
"""

from __future__ import annotations

import abc
import collections
import functools
import operator
import pickle
import random
import re
import sys
import types
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.jit._guards.code import (
    UNGUARDED_ATTRIBUTES,
    Coverage,
    Origin,
    imported_modules,
    is_pure,
    names_in,
    native_base,
    origin_of,
)

# Beyond these, checking the guards would cost more than running the Python.
_MOST_VALUES = 100_000
_MOST_ARRAY_BYTES = 2**20

_ATOMS = frozenset({type(None), bool, int, float, str, bytes})  # C++ compares these by value.
_IMMUTABLE = (
    *_ATOMS,
    *(complex, range, type(...), type(NotImplemented), re.Pattern, np.number, np.bool_, np.dtype),
    *(np.ufunc, types.CodeType, types.GenericAlias, types.UnionType, types.MemberDescriptorType),
    *(types.GetSetDescriptorType, types.MethodDescriptorType, types.WrapperDescriptorType),
    type(vars(collections.namedtuple("Pair", "first"))["first"]),
)
_OP = type(Tensor.tanh)
# All that these hold is what the collector sees in them.
_CONTAINERS = frozenset(
    {list, tuple, set, frozenset, slice, property, classmethod, staticmethod, functools.partial}
    | {collections.deque, collections.OrderedDict, collections.defaultdict, operator.itemgetter}
    | {types.CellType, types.MappingProxyType, types.MethodWrapperType, types.SimpleNamespace}
    | {type(functools.cache(abs))}
    | {operator.attrgetter, operator.methodcaller, *map(type, ({}.keys(), {}.values(), {}.items()))}
)
_PUBLIC_MODULE = re.compile(r"oarlock(\.[^_]\w*)*")
# Programs name these in branches that seldom run, so they count only when they are called.
_OUTPUT = (print, warnings.warn)


class Unguardable(Exception):
    """A call depends on something that may change unseen. The text says what."""


def _is_own(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "oarlock"


def _is_special(name: Any) -> bool:
    return isinstance(name, str) and name.startswith("__") and name.endswith("__")


def _is_constant(value: Any) -> bool:
    """Whether it neither changes nor holds the program's objects."""
    cls = type(value)
    return cls is _OP or (issubclass(cls, _IMMUTABLE) and native_base(cls) is cls)


def _array_state(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides, np.ndarray.tobytes(array)


def _abc_registrations(_: type) -> object:
    return abc.get_cache_token()


def _hides_reflection(value: Any, label: str) -> bool:
    """Whether it reads attributes by name, in a way that the code which calls it does not show."""
    if type(value) is types.BuiltinFunctionType:
        return value in (getattr, hasattr, vars, dir) and label != value.__name__
    return type(value) in (operator.attrgetter, operator.methodcaller)


def _state_reader(base: type) -> Callable[[Any], Any] | None:
    """How to read the state of a random generator; None for any other class."""
    if base is random.Random.__base__:
        return base.getstate  # type: ignore[attr-defined]
    if base.__module__.startswith("numpy.random"):
        return pickle.dumps
    return None


class Reach:
    """The guards for calls that ran no more than ``coverage``. It keeps none of the state alive.

    The numbers in the ``optimizers`` that the calls step are inputs of the program. So they are
    *loose*: guarded only where the user's code names them. Neither is a loose object reflected on.
    """

    def __init__(self, roots: Sequence[Any], coverage: Coverage, optimizers: Iterable[Any]) -> None:
        self.coverage = coverage
        self.optimizers = frozenset(map(id, optimizers))
        user = [names_in(code) for code, _, _ in coverage.of(Origin.USER)]
        self._user_names = frozenset[str]().union(*(names.attributes for names in user))
        self._optional_names = frozenset[str]().union(*(names.optional for names in user))
        self._tests_classes = any(names.globals & {"isinstance", "issubclass"} for names in user)
        self.compares_identity = any(names.compares_identity for names in user)
        self._names = self._user_names | coverage.library_names()
        self._check_calls()
        self._reflects = reflects = any(names.reflects for names in user)
        self._walk(roots)
        if self._reflects and not reflects:  # The walk itself found reflection, so repeat it.
            self._walk(roots)
        for code in self._unexplained.values():
            raise Unguardable(f"it ran `{code.co_name}`, which no guard leads to")

    def _walk(self, roots: Sequence[Any]) -> None:
        self.guards = _C.Guards()
        self.labels: list[str] = []  # For each guard, the name by which its object was reached.
        self._kept: list[Any] = []  # What has no contents to compare, and no weak reference.
        self._values = self._array_bytes = 0
        self._unexplained = {id(code): code for code, _, _ in self.coverage.of(Origin.USER)}
        self._seen: dict[tuple[Any, ...], Any] = {}
        self._pending: collections.deque[tuple[Any, str, bool]] = collections.deque()
        self._follow([Tensor], "Tensor")  # Programs add methods to it.
        self._follow(roots, "an argument")
        while self._pending:
            self._visit(*self._pending.popleft())
        self.addresses = frozenset(key[0] for key in self._seen)  # Of all that is guarded.
        self._seen.clear()

    def reads_attributes_of(self, tensor: Tensor) -> bool:
        """Whether the code may depend on the name or the attributes that a tensor has."""
        names = [*vars(tensor), *([] if tensor._name is None else ["name"])]
        return bool(names) and (self._reflects or not self._user_names.isdisjoint(names))

    def _check_calls(self) -> None:
        for name in self._user_names & UNGUARDED_ATTRIBUTES:
            raise Unguardable(f"it uses `{name}`, which cannot be guarded")
        for _, _, callee in self.coverage.of(Origin.USER):
            if callee in _OUTPUT:
                raise Unguardable(f"it calls `{callee.__name__}`")
        for code, module, _ in self.coverage.of(Origin.IMPURE):
            if module.startswith("oarlock."):
                raise Unguardable(f"it calls `{code.co_name}`, which cannot be guarded")

    def _is_new(self, value: Any, *role: Any) -> bool:
        key = (id(value), *role)
        if key in self._seen:
            return False
        self._seen[key] = value
        return True

    def _follow(self, values: Iterable[Any], label: str, is_loose: bool = False) -> None:
        """Queues ``values``. Call it after adding the guard on their container."""
        self._label(label)
        for value in values:
            self._count(1, label)
            if type(value) in _ATOMS:
                continue
            self._reflects |= _hides_reflection(value, label)
            loose = is_loose and not issubclass(type(value), Tensor)
            loose |= id(value) in self.optimizers
            if _is_constant(value):
                self._kept.append(value)
            elif self._is_new(value, loose):
                self._pending.append((value, label, loose))

    def _label(self, label: str) -> None:
        self.labels += [label] * (self.guards.size() - len(self.labels))

    def _count(self, values: int, label: str) -> None:
        self._values += values
        if self._values > _MOST_VALUES or self._array_bytes > _MOST_ARRAY_BYTES:
            raise Unguardable(f"it reaches too much to guard, such as `{label}`")

    def _visit(self, value: Any, label: str, is_loose: bool) -> None:
        cls = type(value)
        base = native_base(cls)
        if not self.guards.add_object(value):
            raise Unguardable(f"the class of `{label}` changes too often to be guarded")
        self._label(label)
        if issubclass(base, type):
            self._visit_class(value, label)
        elif base is types.FunctionType:
            self._visit_function(value)
        elif base is types.ModuleType:
            self._visit_module(value, is_loose)
        else:
            self._visit_contents(value, base, label, is_loose)
        if cls is not base or base is Tensor:
            self._visit_members(cls)
            if not issubclass(base, type | types.ModuleType):
                self._visit_attributes(value, label, is_loose)
        self._label(label)

    def _visit_contents(self, value: Any, base: type, label: str, is_loose: bool) -> None:
        """Guards the part of ``value`` that is written in C."""
        if base is dict or base in _CONTAINERS:
            if issubclass(base, dict):
                self._visit_items(value, label, is_loose)
            if base is not dict:
                if base in (list, tuple, set) and len(value) > _MOST_VALUES:
                    self._count(_MOST_VALUES, label)
                if base.__dictoffset__:
                    self.guards.add_dict(value)  # Some make it only on demand.
                found = self.guards.add_referents(value, base)
                self._follow((x for x in found if x is not type(value)), label, is_loose)
        elif base in (types.MethodType, types.BuiltinMethodType):
            self._visit_method(value, label)
        elif base is np.ndarray and not value.dtype.hasobject:
            self._array_bytes += value.nbytes
            self._count(0, label)
            self.guards.add_probe(value, _array_state)
            self._follow([value.base] if "base" in self._user_names else [], label)
        elif (read := _state_reader(base)) is not None:
            self.guards.add_probe(value, read)
        elif base is weakref.ref:
            self._keep(value)
            self._follow([weakref.ref.__call__(value)], label)
        elif issubclass(base, _IMMUTABLE):
            self._keep(value)
        elif base.__name__ == "_lru_list_elem":
            pass  # The cache shows its key and result.
        elif base is not object and not _is_own(base):  # Oarlock's own advance the epoch.
            if base is weakref.CallableProxyType or not (callable(value) and is_pure(value)):
                raise Unguardable(f"it uses `{label}`, a {base.__name__} that cannot be guarded")
            self._keep(value)

    def _keep(self, value: Any) -> None:
        if not type(value).__weakrefoffset__:
            self._kept.append(value)

    def _visit_method(self, method: Any, label: str) -> None:
        owner = method.__self__
        if type(method) is types.MethodType:
            is_native = _state_reader(type(owner)) is not None
            self._follow([owner] if is_native else [owner, method.__func__], label)
        elif owner is not None and not issubclass(type(owner), types.ModuleType):
            self._follow([owner], label)
        elif not (is_pure(method) or method in _OUTPUT or method is _C.forward_of):
            raise Unguardable(f"it uses `{method.__name__}`, which cannot be guarded")

    def _visit_items(
        self, mapping: Any, label: str, is_loose: bool, wanted: Callable[[Any], bool] | None = None
    ) -> None:
        """With ``wanted``, the items are attributes."""
        self._count(dict.__len__(mapping), label)
        items: list[tuple[Any, ...]] = []
        for key, value in list(dict.items(mapping)):
            is_input = is_loose and type(value) in (int, float) and key not in self._user_names
            items.append((key,) if is_input or (wanted and not wanted(key)) else (key, value))
        self.guards.add_items(mapping, items)
        self._label(label)
        for item in items:
            if type(key := item[0]) is not str:
                self._follow(item, label, is_loose)
            elif len(item) > 1 and type(item[1]) not in _ATOMS:
                name = label if wanted is None else key
                self._follow(item[1:], name, is_loose and key not in self._user_names)

    def _is_named(self, name: Any) -> bool:
        return name in self._names or (self._reflects and not _is_special(name))

    def _visit_attributes(self, value: Any, label: str, is_loose: bool = False) -> None:
        cls = type(value)
        wanted = self._names.__contains__ if is_loose else self._is_named
        # A static function's caches are no state, and neither is a cached property's lock.
        if wrapped := getattr(
            cls, "_guarded_attribute", cls is functools.cached_property and "func"
        ):
            wanted = (self._user_names | {wrapped}).__contains__
        if cls.__dictoffset__:
            attributes = self.guards.add_dict(value)
            self._visit_items(attributes, label, is_loose, wanted)
        for owner in cls.__mro__:
            if owner is Tensor or "__slots__" in vars(owner):
                for name, member in vars(owner).items():
                    if type(member) is types.MemberDescriptorType and wanted(name):
                        self._follow(self.guards.add_slot(value, member), name)

    def _visit_class(self, cls: type, label: str) -> None:
        """Guards a class, which the code may instantiate."""
        base = native_base(cls)
        is_library = origin_of(str(cls.__module__)) is Origin.PURE
        if not is_pure(cls if is_library else base):
            raise Unguardable(f"it uses `{label}`, a class that cannot be guarded")
        if self._tests_classes and isinstance(cls, abc.ABCMeta):
            self.guards.add_probe(cls, _abc_registrations)
        self._visit_members(cls)

    def _visit_members(self, cls: type) -> None:
        """Follows a class's members. The guard on the class's version tag covers rebinding them."""
        for owner in cls.__mro__:
            is_native = owner is not Tensor and native_base(owner) is owner
            if is_native or not self._is_new(owner, "members"):
                continue
            is_user = origin_of(str(owner.__module__)) is Origin.USER
            for name, member in list(vars(owner).items()):
                kind = type(member)
                is_named = self._is_named(name) if is_user else name in self._names
                if kind is types.FunctionType:
                    if is_named or self.coverage.ran(member.__code__):
                        self._visit_function(member)
                        self._label(name)
                elif not (self._is_fixed(member) or name == "_abc_impl"):
                    is_hook = callable(member) or hasattr(kind, "__get__")
                    if is_named or (_is_special(name) and is_hook and not _is_own(kind)):
                        self._follow([member], name)

    def _is_fixed(self, member: Any) -> bool:
        """Whether a member of a class needs no guard of its own."""
        kind = type(member)
        if kind is property:
            parts = [member.fget, member.fset, member.fdel]
        elif kind in (staticmethod, classmethod):
            parts = [member.__func__]
        else:
            return _is_constant(member)
        return all(
            x is None
            or (type(x) is types.FunctionType and not (self.coverage.ran(x.__code__) or vars(x)))
            for x in parts
        )

    def _visit_function(self, function: Any) -> None:
        if not self._is_new(function, "function"):
            return
        name = function.__name__
        origin = origin_of(str(function.__globals__.get("__name__")))
        if origin is Origin.USER or "__wrapped__" in vars(function):
            self._visit_attributes(function, name)
        codes = list(self.coverage.with_nested(function.__code__))
        if not codes:
            return
        if origin is not Origin.USER and not _is_pure_function(function):
            raise Unguardable(f"it calls `{name}`, which cannot be guarded")
        for variable, cell in zip(codes[0].co_freevars, function.__closure__ or (), strict=True):
            self._follow([cell], variable)
        if origin is Origin.USER:
            self._follow(self.guards.add_code_and_defaults(function), name)
        for code in codes:
            if origin is Origin.USER:
                self._visit_globals(function, code)
            elif _is_own(function):
                self._visit_own_globals(function.__globals__, code)

    def _visit_globals(self, function: Any, code: types.CodeType) -> None:
        self._unexplained.pop(id(code), None)
        names, space = names_in(code), function.__globals__
        for name in names.globals:
            self._visit_entry(space, name)
            if name not in space:
                self._visit_entry(function.__builtins__, name)
        if not names.globals.isdisjoint(("eval", "exec")) and self._is_new(space, "exec"):
            # Evaluated code had these globals, or a dict that the walk finds or the call made.
            for script, _, _ in self.coverage.of(Origin.USER):
                if script.co_name == "<module>":
                    for inner in self.coverage.with_nested(script):
                        self._visit_globals(function, inner)
        for statement in names.imports:
            self._kept.append(sys.modules)
            for name in imported_modules(statement, space.get("__package__")):
                self._visit_entry(sys.modules, name)

    def _visit_own_globals(self, space: dict[str, Any], code: types.CodeType) -> None:
        """Programs patch Oarlock's public modules, through which its layers call its functions."""
        for module in (space[name] for name in code.co_names if name in space):
            if issubclass(type(module), types.ModuleType) and _PUBLIC_MODULE.fullmatch(
                module.__name__
            ):
                for name in code.co_names:
                    if callable(vars(module).get(name)):
                        self._kept.append(module)
                        self._visit_entry(vars(module), name)

    def _visit_entry(self, space: Mapping[str, Any], name: str) -> None:
        if self._is_new(space, name, "entry"):
            self._follow(self.guards.add_entry(space, name), name)

    def _visit_module(self, module: types.ModuleType, is_loose: bool) -> None:
        space = vars(module)
        origin = origin_of(str(space.get("__name__")))
        if self._reflects and origin is not Origin.PURE and not is_loose:
            # Reflecting on what it imports as well would lead through the whole process.
            imports = {
                name for name, x in list(space.items()) if issubclass(type(x), types.ModuleType)
            }
            self._visit_items(
                space, module.__name__, False, lambda x: self._is_named(x) and x not in imports
            )
            for name in imports:
                self._follow(self.guards.add_entry(space, name), name, is_loose=True)
        names = self._user_names | {"__getattr__"}
        if origin is not Origin.USER:  # A guard for each absent name would slow every call.
            names = names & space.keys() | self._optional_names
        for name in names:
            self._visit_entry(space, name)


def _is_pure_function(function: Any) -> bool:
    """Judged by its code, since ``functools.wraps`` copies another function's name and module."""
    module, name = function.__globals__.get("__name__"), function.__code__.co_name
    is_global = function.__globals__.get(name) is function
    return is_pure(types.SimpleNamespace(__module__=module, __qualname__=name if is_global else ""))
