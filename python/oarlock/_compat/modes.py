"""Paddle's queries of its modes. Python always runs eagerly here, also in a static function."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


def in_dynamic_or_pir_mode() -> bool:
    """True, as in Paddle's eager mode."""
    return True


def use_pir_api() -> bool:
    """True, as by default in Paddle 3."""
    return True


def in_pir_mode() -> bool:
    """False: no static graph is ever being built."""
    return False


in_declarative_mode = in_to_static_mode = in_pir_mode


@contextlib.contextmanager
def fp16_guard() -> Iterator[None]:
    """Marks ops of a static graph, so as in Paddle it leaves eager ones alone."""
    yield
