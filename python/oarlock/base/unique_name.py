"""The counters behind the names of layers and parameters, such as ``linear_0.w_0``.

Optimizer checkpoints are keyed by these names, so they have to count exactly as Paddle's do.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

__all__ = ["generate", "guard", "switch"]


class UniqueNameGenerator:
    """Where names are drawn from."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self._counters: dict[str, Iterator[int]] = {}

    def __call__(self, key: str) -> str:
        return f"{self.prefix}{key}_{next(self._counters.setdefault(key, itertools.count()))}"


_scope = UniqueNameGenerator()


def next_name(stem: str) -> str:
    """``generate`` for Oarlock's own code. A static function that calls that is never skipped."""
    return _scope(stem)


@functools.lru_cache
def snake_case(class_name: str) -> str:
    """``BatchNorm2D`` becomes ``batch_norm2d``, and ``MSELoss`` becomes ``mse_loss``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", class_name).lower()


def generate(key: str) -> str:
    """``key_0``, then ``key_1``, and so on."""
    return next_name(key)


def switch(
    new_generator: UniqueNameGenerator | None = None, new_para_name_checker: Any = None
) -> tuple[UniqueNameGenerator, None]:
    """From now on names count from 0 again. ``switch(*result)`` goes back to the old counters.

    Parameters may share a name here, so there is no checker of names to switch or to return.
    """
    if not isinstance(new_generator, UniqueNameGenerator | None):
        kind = type(new_generator).__name__
        raise TypeError(f"switch: expected the generator that switch returned, not {kind}")
    global _scope
    outer, _scope = _scope, new_generator or UniqueNameGenerator()
    return outer, None


@contextlib.contextmanager
def guard(new_generator: str | bytes | UniqueNameGenerator | None = None) -> Iterator[None]:
    """Inside, names count from 0 again, and begin with ``new_generator``."""
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    if isinstance(new_generator, str | None):
        new_generator = UniqueNameGenerator(new_generator)
    elif not isinstance(new_generator, UniqueNameGenerator):
        raise TypeError(f"guard: expected a prefix or None, not {type(new_generator).__name__}")
    outer = switch(new_generator)
    try:
        yield
    finally:
        switch(*outer)
