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
    """Lists the optimizers that step in the block. Each replay must resend their options."""
    outer = stepping.collectors
    stepping.collectors = (*outer, [])
    try:
        yield stepping.collectors[-1]
    finally:
        stepping.collectors = outer
