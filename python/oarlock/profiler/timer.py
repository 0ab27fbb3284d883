"""The time of steps, and of the data loading in them."""

from __future__ import annotations

import time
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar

from oarlock.profiler.utils import RecordEvent, TracerEventType


class StepTimer:
    """Averages over the steps since the last report."""

    running: ClassVar[weakref.WeakSet[StepTimer]] = weakref.WeakSet()

    def __init__(self) -> None:
        self._step_began = time.perf_counter()
        self._loading_now = 0.0
        self._reset()

    def _reset(self) -> None:
        self._steps = self._samples = 0
        self._seconds = self._loading = 0.0

    def start(self) -> None:
        """Begins a step."""
        self._step_began, self._loading_now = time.perf_counter(), 0.0
        self.running.add(self)

    def stop(self) -> None:
        """Drops the step that has begun."""
        self.running.discard(self)

    def end_step(self, samples: int | None) -> None:
        """Counts the step that has begun."""
        self._steps += 1
        self._samples += samples or 0
        self._seconds += time.perf_counter() - self._step_began
        self._loading += self._loading_now

    def report(self, unit: str) -> str:
        """In Paddle's words."""
        if self._steps == 0:
            return ""
        count, unit = (self._samples, unit) if self._samples else (self._steps, "steps")
        text = f" reader_cost: {self._loading / self._steps:.5f} s" if self._loading else ""
        text += f" batch_cost: {self._seconds / self._steps:.5f} s"
        text += f" ips: {count / self._seconds:.3f} {unit}/s"
        self._reset()
        return text


def timed_next(batches: Iterator[Any]) -> Any:
    """The next batch. A profiler that is started sees how long it took to load."""
    if not StepTimer.running:
        return next(batches)
    began = time.perf_counter()
    try:
        with RecordEvent("Dataloader", TracerEventType.Dataloader):
            return next(batches)
    finally:
        for timer in StepTimer.running:
            timer._loading_now += time.perf_counter() - began
