"""Collectives that are under way."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Sequence
from types import FrameType

from oarlock import _C
from oarlock._C import Tensor


class Task:
    """A collective. With ``sync_op=False``, its results are written only when it is waited for.

    Dropping a task waits for it, unless it is a send.
    """

    def __init__(self, native: _C.Task, results: Sequence[Tensor]) -> None:
        self._native = native
        self._results = results

    def wait(self) -> bool:
        """Writes the results. On a device, later work waits for them instead of the host."""
        self._native.wait()
        return True

    synchronize = wait

    def is_completed(self) -> bool:
        """Whether it has finished. If so, the results are written."""
        return self._native.is_completed()

    def __del__(self, frame: Callable[[], FrameType] = sys._getframe) -> None:
        # No calling frame means that Python is exiting, perhaps after an error: do not wait.
        if frame().f_back is None:
            self._native.abandon()


open_tasks: weakref.WeakValueDictionary[int, Task] = weakref.WeakValueDictionary()
