"""Paddle's older names for streams and memory. They serve whichever accelerator is current."""

from oarlock import _C
from oarlock.device import _streams
from oarlock.device._memory import (
    empty_cache,
    get_device_capability,
    get_device_name,
    get_device_properties,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_summary,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
)
from oarlock.device._streams import Stream, current_stream, stream_guard, synchronize
from oarlock.device.cuda import graphs


class Event(_streams.Event):
    """An event on the current device."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        super().__init__(None, enable_timing, blocking, interprocess)


def device_count() -> int:
    """How many NVIDIA GPUs can be used."""
    return _C.device_count("gpu")
