"""What a device holds and has done. Each function takes a device, by default the current one."""

from oarlock import _C
from oarlock.device._places import DeviceLike, place_id


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    """allocated_bytes, peak_allocated_bytes, cached_bytes, allocations and system_allocations.

    On the CPU, buffers of up to 256 bytes are not counted.
    """
    return _C.memory_stats(place_id(device))


def reset_peak_memory(device: DeviceLike = None) -> None:
    """Sets the peak to what is allocated now."""
    _C.reset_peak_memory(place_id(device))


def empty_cache(device: DeviceLike = None) -> None:
    """Returns cached buffers to the system."""
    _C.empty_cache(place_id(device))


def memory_allocated(device: DeviceLike = None) -> int:
    """The bytes that tensors and graphs hold."""
    return memory_stats(device)["allocated_bytes"]


def max_memory_allocated(device: DeviceLike = None) -> int:
    """The peak of ``memory_allocated``."""
    return memory_stats(device)["peak_allocated_bytes"]


def memory_reserved(device: DeviceLike = None) -> int:
    """The bytes that are allocated or cached."""
    stats = memory_stats(device)
    return stats["allocated_bytes"] + stats["cached_bytes"]


def counts(device: DeviceLike = None) -> dict[str, int]:
    """Its launches, vendor_launches, compiles, uploads, downloads, captures and replays."""
    return _C.device_counts(place_id(device))


def get_device_properties(device: DeviceLike = None) -> _C.DeviceProperties:
    """An accelerator's ``name``, ``total_memory`` and ``can_capture``."""
    return _C.device_properties(place_id(device))


def get_device_name(device: DeviceLike = None) -> str:
    """An accelerator's model."""
    return get_device_properties(device).name
