"""How many ops ran in each dtype."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from oarlock import _C

_COLUMNS = ("float16", "bfloat16", "float32")
_thread = threading.local()


def enable_operator_stats_collection() -> None:
    """Starts to count this thread's ops by dtype, from zero."""
    _thread.counter = _C.OpCounter()


def disable_operator_stats_collection() -> None:
    """Stops counting, and prints the table."""
    if not hasattr(_thread, "counter"):
        return
    counts = vars(_thread).pop("counter").counts()
    print(f"{'Op':<32}", *(f"{title:>10}" for title in (*_COLUMNS, "other")))
    for op, by_dtype in counts.items():
        calls = [by_dtype.pop(dtype, 0) for dtype in _COLUMNS]
        print(f"{op:<32}", *(f"{count:>10}" for count in (*calls, sum(by_dtype.values()))))


@contextlib.contextmanager
def collect_operator_stats() -> Iterator[None]:
    """Prints how many of the ops inside ran in each dtype."""
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()
