"""Paddle's helpers for writing decorators."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

_Function = Callable[..., Any]


def wrap_decorator(
    decorator_func: Callable[[_Function], _Function],
) -> Callable[[_Function], _Function]:
    """Makes a decorator keep the name and signature of what it decorates."""
    return lambda function: functools.wraps(function)(decorator_func(function))


signature_safe_contextmanager = contextlib.contextmanager
