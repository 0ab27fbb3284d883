"""Queues of work on a device, and the moments between them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock import _C
from oarlock._arguments import quote
from oarlock.device._places import DeviceLike, Place, place_at, place_id

_NORMAL_PRIORITY = 2


class Stream:
    """A queue of work. Work that shares a tensor with another stream's waits for that by itself."""

    device: Place
    _native: _C.Stream

    def __init__(self, device: DeviceLike = None, priority: int = _NORMAL_PRIORITY) -> None:
        if priority != _NORMAL_PRIORITY:
            raise NotImplementedError(f"Stream: the only priority is 2, got {quote(priority)}")
        self.device = place_at(place_id(device))
        self._native = _C.Stream(self.device._id)

    @classmethod
    def _of(cls, native: _C.Stream, device: Place) -> Stream:
        stream = cls.__new__(cls)
        stream.device, stream._native = device, native
        return stream

    def wait_event(self, event: Event) -> None:
        """Makes later work wait for the event, if that was recorded."""
        if event._native is not None:
            event._native.hold_up(self._native)

    def wait_stream(self, stream: Stream) -> None:
        """Makes later work wait for what the other stream has so far."""
        self._native.wait_for(stream._native)

    def record_event(self, event: Event | None = None) -> Event:
        """Records that event, or a new one, and returns it."""
        event = event or Event(self.device)
        event.record(self)
        return event

    def query(self) -> bool:
        """Whether all of its work is done."""
        return self._native.is_done()

    def synchronize(self) -> None:
        """Waits for all of its work."""
        self._native.synchronize()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self._native.is_same(other._native)

    def __hash__(self) -> int:
        return hash(self.device)


class Event:
    """The moment when a stream has finished the work that it had at ``record``.

    Every event can be timed, and every wait blocks.
    """

    def __init__(
        self,
        device: DeviceLike = None,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: interprocess=True is not supported")
        self.device = place_at(place_id(device))
        self._native: _C.DeviceEvent | None = None

    def record(self, stream: Stream | None = None) -> None:
        """By default on the current stream."""
        self._native = _C.DeviceEvent((stream or current_stream(self.device))._native)

    def query(self) -> bool:
        """Whether it has happened. One that was never recorded has."""
        return self._native is None or self._native.has_happened()

    def synchronize(self) -> None:
        """Waits until it has happened."""
        if self._native is not None:
            self._native.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to that one. It waits for both."""
        if self._native is None or end_event._native is None:
            raise RuntimeError("elapsed_time: both events must have been recorded")
        return self._native.milliseconds_until(end_event._native)


def current_stream(device: DeviceLike = None) -> Stream:
    """The stream that this thread's ops on the device go to."""
    id = place_id(device)
    return Stream._of(_C.Stream.current(id), place_at(id))


def set_stream(stream: Stream) -> Stream:
    """Makes it this thread's stream on its device, and returns the one that was."""
    return Stream._of(stream._native.make_current(), stream.device)


@contextlib.contextmanager
def stream_guard(stream: Stream | None = None) -> Iterator[None]:
    """Inside, this thread's ops on the stream's device go to it. None changes nothing."""
    previous = None if stream is None else set_stream(stream)
    try:
        yield
    finally:
        if previous is not None:
            set_stream(previous)


def synchronize(device: DeviceLike = None) -> None:
    """Waits for the work on all streams of the device, and raises its errors."""
    _C.synchronize(place_id(device))
