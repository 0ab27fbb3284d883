"""Spans that users name."""

from __future__ import annotations

import contextlib
import enum

from oarlock import _C


class TracerEventType(enum.Enum):
    """The category under which a trace lists an event."""

    Dataloader = 1
    ProfileStep = 2
    UserDefined = 7
    Forward = 9
    Backward = 10
    Optimization = 11
    PythonOp = 13
    PythonUserDefined = 14


class RecordEvent(contextlib.ContextDecorator):
    """A named span in the profile: a context manager, a decorator, or ``begin`` and ``end``."""

    def __init__(
        self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"RecordEvent: the name must be a string, not {type(name).__name__}")
        self.name = name
        self.event_type = TracerEventType(event_type)
        self._open: list[_C.RecordEvent] = []

    def begin(self) -> None:
        """Starts the span. It is kept only if a profiler records from here to its end."""
        self._open.append(_C.RecordEvent(self.name, self.event_type.name))

    def end(self) -> None:
        """Ends the span that was begun last, if any."""
        if self._open:
            self._open.pop().end()

    def __enter__(self) -> RecordEvent:
        self.begin()
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def _recreate_cm(self) -> RecordEvent:
        """Gives each call of a decorated function its own, since threads may overlap."""
        return RecordEvent(self.name, self.event_type)
