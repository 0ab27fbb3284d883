"""Finds the optimizers that step in code which will be replayed without its Python."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any


class _Thread(threading.local):
    collectors: tuple[list[Any], ...] = ()


stepping = _Thread()


@contextlib.contextmanager
def stepped_optimizers() -> Iterator[list[Any]]:
    """Collects the optimizers that step inside: a replay of that code needs their options."""
    outer = stepping.collectors
    stepping.collectors = (*outer, [])
    try:
        yield stepping.collectors[-1]
    finally:
        stepping.collectors = outer
