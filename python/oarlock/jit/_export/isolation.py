"""Routes the saving thread's attribute accesses to its sandbox. Other threads see the model as is.

A deep copy of the model would not do: hooks, lambdas and globals would still reach the original. So
while any thread saves, ``Layer`` gets a ``__getattribute__`` that reads that thread's copy of the
layer's ``__dict__``, and layers keep their identity. The user's classes of plain objects that
layers hold are patched in the same way, as are ``len`` and the global random functions.
"""

from __future__ import annotations

import abc
import builtins
import contextlib
import functools
import inspect
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any, Generic

from oarlock import _C
from oarlock._C import Tensor
from oarlock.jit._export.sandbox import Sandbox, generator_functions, live_attributes, slots_of
from oarlock.jit._guards.code import Origin, native_base, origin_of
from oarlock.nn.layer.layers import Layer, speed_up_lookup

_ABSENT: Any = object()
_builtin_len = len


class _Thread(threading.local):
    sandbox: Sandbox | None = None


_thread = _Thread()
_lock = threading.Lock()
_sandbox_count = 0
_patches: list[tuple[Any, str, Any]] = []  # Owner, attribute name, and original value.


def _get_attribute(layer: Layer, name: str) -> Any:
    if (sandbox := _thread.sandbox) is not None:
        attributes = sandbox.attributes_of(layer)
        if name == "__dict__":
            return attributes
        value = attributes.get(name, _ABSENT)
        if value is not _ABSENT and not inspect.isdatadescriptor(getattr(type(layer), name, None)):
            return value
        if name == "__getstate__" and _has_usual_state(type(layer)):
            return attributes.copy
    return object.__getattribute__(layer, name)


def _has_usual_state(kind: type) -> bool:
    """Whether ``copy`` would take an object's ``__dict__`` in C, and so get the live one."""
    is_usual = getattr(kind, "__getstate__", None) is getattr(object, "__getstate__", None)
    return is_usual and not slots_of(kind)


class _LayerAttribute:
    """A descriptor that routes even ``object.__setattr__`` to the sandbox."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, layer: Layer | None, kind: type) -> Any:
        if layer is None or self._name not in (attributes := _get_attribute(layer, "__dict__")):
            raise AttributeError(self._name)
        return attributes[self._name]

    def __set__(self, layer: Layer, value: Any) -> None:
        _get_attribute(layer, "__dict__")[self._name] = value

    def __delete__(self, layer: Layer) -> None:
        if _get_attribute(layer, "__dict__").pop(self._name, _ABSENT) is _ABSENT:
            raise AttributeError(self._name)


def _bypasses_getattribute(kind: type) -> bool:
    """Whether a user's method calls ``object.__getattribute__`` or its kin directly."""
    owners = (x for x in kind.__mro__ if origin_of(str(x.__module__)) is Origin.USER)
    members = (member for owner in owners for member in list(vars(owner).values()))
    names = (x.__code__.co_names for x in members if type(x) is types.FunctionType)
    return any("object" in x and not _OBJECT_METHODS.keys().isdisjoint(x) for x in names)


def _redirect_layer(layer: Layer) -> None:
    """Patches the layer's own class, whose methods bypass ``Layer.__getattribute__``."""
    kind: Any = type(layer)
    with _lock:
        for name in list(object.__getattribute__(layer, "__dict__")):
            if not any(name in vars(owner) for owner in kind.__mro__):
                _patch(kind, name, _LayerAttribute(name))
        own = kind.__getattribute__
        if getattr(own, "__module__", None) != __name__:
            _patch(kind, "__getattribute__", _with_private_dict(own))


def _with_private_dict(own: Any) -> Any:
    return lambda layer, name: (_get_attribute if name == "__dict__" else own)(layer, name)


def _private_attributes(instance: Any, name: str) -> dict[str, Any] | None:
    """The dict in which this thread keeps an object's attribute, or None for the object itself."""
    member = inspect.getattr_static(type(instance), name, None) if _thread.sandbox else None
    is_slot = type(member) is types.MemberDescriptorType
    if _thread.sandbox is None or (inspect.isdatadescriptor(member) and not is_slot):
        return None
    return _thread.sandbox.attributes_of_object(instance)


def _get_from_object(instance: Any, name: str) -> Any:
    if (
        attributes := _private_attributes(instance, "" if name == "__dict__" else name)
    ) is not None:
        if name == "__dict__" and type(instance).__dictoffset__:
            return attributes
        if name in attributes:
            return attributes[name]
        if name == "__getstate__" and _has_usual_state(type(instance)):
            return attributes.copy
        if name in live_attributes(instance):  # This thread deleted it, or another set it since.
            raise AttributeError(name)
    return object.__getattribute__(instance, name)


def _set_in_object(instance: Any, name: str, value: Any) -> None:
    if (attributes := _private_attributes(instance, name)) is None:
        object.__setattr__(instance, name, value)
    else:
        attributes[name] = value


def _delete_from_object(instance: Any, name: str) -> None:
    if (attributes := _private_attributes(instance, name)) is None:
        object.__delattr__(instance, name)
    elif attributes.pop(name, _ABSENT) is _ABSENT:
        raise AttributeError(name)


_OBJECT_METHODS = {
    "__getattribute__": _get_from_object,
    "__setattr__": _set_in_object,
    "__delattr__": _delete_from_object,
}


def _is_mixed_in(kind: type) -> bool:
    """Whether a subclass has several bases, so that a patch could hide another base's method."""
    subclasses: list[type] = type.__subclasses__(kind)
    return any(len(x.__bases__) > 1 or _is_mixed_in(x) for x in subclasses)


def _redirect(value: Any) -> bool:
    """Routes attributes to the sandbox, unless the class is a library's or has its own hooks."""
    kind = type(value)
    if issubclass(kind, Layer):
        if _bypasses_getattribute(kind):
            _redirect_layer(value)
        return True
    owners = [x for x in kind.__mro__ if x not in (object, abc.ABC, Generic)]
    if not owners or any(origin_of(str(x.__module__)) is not Origin.USER for x in owners):
        return False
    if native_base(kind) is not object or _is_mixed_in(kind) or _bypasses_getattribute(kind):
        return False
    with _lock:
        methods = {name: getattr(kind, name) for name in _OBJECT_METHODS}
        if any(x not in (vars(object)[name], _OBJECT_METHODS[name]) for name, x in methods.items()):
            return False
        for name, method in _OBJECT_METHODS.items():
            if methods[name] is not method:
                _patch(kind, name, method)
    return True


def _draw(module: types.ModuleType, name: str, usual: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _thread.sandbox is None:
        return usual(*args, **kwargs)
    return _thread.sandbox.draws.call(module, name, args, kwargs)


def _traced_len(value: Any, /) -> Any:
    """The built-in ``len`` turns whatever ``__len__`` returns into a plain int."""
    is_exported = _C.recorder() is not None and isinstance(value, Tensor)
    if is_exported and type(value).__len__ is Tensor.__len__ and value.ndim > 0:
        return value.shape[0]
    return _builtin_len(value)


def _patch(owner: Any, name: str, value: Any) -> None:
    """Sets an attribute until no thread is saving. The caller holds the lock."""
    _patches.append((owner, name, vars(owner).get(name, _ABSENT)))
    setattr(owner, name, value)


def _count_sandboxes(change: int) -> None:
    global _sandbox_count
    with _lock:
        _sandbox_count += change
        if change > 0 and _sandbox_count == 1:
            _patch(Layer, "__getattribute__", _get_attribute)
            _patch(builtins, "len", _traced_len)
            for module, name in generator_functions():
                _patch(module, name, functools.partial(_draw, module, name, getattr(module, name)))
        elif _sandbox_count == 0:
            while _patches:
                owner, name, before = _patches.pop()
                delattr(owner, name) if before is _ABSENT else setattr(owner, name, before)
            speed_up_lookup(Layer)


@contextlib.contextmanager
def sandboxed(layers: Iterable[Layer], copies_tensors: bool) -> Iterator[Sandbox]:
    """Inside, this thread's draws and changes to layers are private, and ``len`` is traced."""
    outer = _thread.sandbox
    _count_sandboxes(1)
    try:
        _thread.sandbox = Sandbox(layers, copies_tensors, _redirect)
        yield _thread.sandbox
    finally:
        _thread.sandbox = outer
        _count_sandboxes(-1)
