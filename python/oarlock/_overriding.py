"""For the attributes that programs set on Paddle's classes, and the methods that they override."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any


def is_overridden(instance: object, base: type, method: str) -> bool:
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
