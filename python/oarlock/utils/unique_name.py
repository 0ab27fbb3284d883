"""The counters behind the names of layers and parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock import _names


def generate(key: str) -> str:
    """``key_0``, then ``key_1``, and so on."""
    return _names.unique_name(key)


@contextlib.contextmanager
def guard(new_generator: str | None = None) -> Iterator[None]:
    """Inside, names count from 0 again, and begin with ``new_generator``."""
    if not isinstance(new_generator, str | None):
        raise TypeError(f"guard: expected a prefix or None, not {type(new_generator).__name__}")
    outer, _names.scope = _names.scope, _names.Scope(new_generator or "", {})
    try:
        yield
    finally:
        _names.scope = outer
