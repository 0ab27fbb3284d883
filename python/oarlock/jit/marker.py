"""Marking code that runs eagerly inside a static function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock.autograd._hook_handles import checked_callable
from oarlock.jit.dy2static.program_translator import eagerly
from oarlock.nn import Layer


def _call_eagerly(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with eagerly():
        return _C.call_not_to_static(functools.partial(function, *args, **kwargs))


def not_to_static(func: Any = None) -> Any:
    """Makes a function, or a Layer's ``forward``, run eagerly also inside a static function."""
    if func is None:
        return not_to_static
    if isinstance(func, Layer):
        # Unlike a closure, this follows the layer into a copy.
        func.forward = functools.partial(_call_eagerly, func.forward)  # type: ignore[method-assign]
        return func
    if isinstance(func, staticmethod | classmethod):
        return type(func)(not_to_static(func.__func__))

    @functools.wraps(checked_callable(func, "not_to_static's argument"))
    def call(*args: Any, **kwargs: Any) -> Any:
        return _call_eagerly(func, *args, **kwargs)

    return call
