"""Support for programs that set attributes of Paddle's classes, or override their methods."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any, ClassVar


class Overridable:
    """Lets ``_C.is_overridden(x)`` say whether any name in ``_hooks`` is no longer Oarlock's own.

    It sees subclasses, patched classes and attributes of the instance.
    """

    _hooks: ClassVar[tuple[str, ...]] = ()
    _own_hooks: ClassVar[dict[str, Any]]  # Of the nearest class that is Oarlock's.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("oarlock."):
            cls._own_hooks = {name: inspect.getattr_static(cls, name, None) for name in cls._hooks}


def refuse_overrides(instance: object, names: tuple[str, ...]) -> None:
    """For methods that Paddle would call, and Oarlock has no place for."""
    for name in names:
        if hasattr(instance, name):
            kind = type(instance).__name__
            raise NotImplementedError(f"{kind} defines {name}, which Oarlock would never call")


def replaces_method(instance: object, base: type, method: str) -> bool:
    """Whether the class of ``instance``, or the instance itself, replaces a method of ``base``."""
    return getattr(getattr(instance, method), "__func__", None) is not getattr(base, method)


def alias_of(name: str) -> Any:
    """A second name for an attribute."""
    return property(operator.attrgetter(name), lambda self, value: setattr(self, name, value))


def fixed_option(name: str, value: object) -> Any:
    """An attribute for an option of which only ``value`` is supported."""

    def check(self: object, wanted: object) -> None:
        if wanted != value:
            raise NotImplementedError(f"{type(self).__name__}: {name}={wanted} is not supported")

    return property(lambda _: value, check)


class derived:
    """An attribute that is computed on each read, until a value is assigned to it."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._compute(instance)
