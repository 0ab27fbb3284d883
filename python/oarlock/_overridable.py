"""Telling whether a program has replaced a method that a fast path would bypass."""

from __future__ import annotations

import inspect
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
