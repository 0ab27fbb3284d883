"""The counters behind the names of layers and parameters, such as ``linear_0.w_0``.

Optimizer checkpoints are keyed by these names, so they have to count exactly as Paddle's do.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

__all__ = ["generate", "guard"]


class _Scope(NamedTuple):
    """Where names are drawn from."""

    prefix: str
    counters: dict[str, Iterator[int]]


_scope = _Scope("", {})


def next_name(stem: str) -> str:
    """``generate`` for Oarlock's own code. A static function that calls that is never skipped."""
    return f"{_scope.prefix}{stem}_{next(_scope.counters.setdefault(stem, itertools.count()))}"


@functools.lru_cache
def snake_case(class_name: str) -> str:
    """``BatchNorm2D`` becomes ``batch_norm2d``, and ``MSELoss`` becomes ``mse_loss``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", class_name).lower()


def generate(key: str) -> str:
    """``key_0``, then ``key_1``, and so on."""
    return next_name(key)


@contextlib.contextmanager
def guard(new_generator: str | None = None) -> Iterator[None]:
    """Inside, names count from 0 again, and begin with ``new_generator``."""
    if not isinstance(new_generator, str | None):
        raise TypeError(f"guard: expected a prefix or None, not {type(new_generator).__name__}")
    global _scope
    outer, _scope = _scope, _Scope(new_generator or "", {})
    try:
        yield
    finally:
        _scope = outer
