"""What a device holds and has done. Each function takes a device, by default the current one."""

from oarlock import _C
from oarlock.device._places import DeviceLike, place_id

_ALLOCATED, _RESERVED = 1, 2  # As in C++'s Peak.


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    """The allocator's counts. On the CPU, buffers of up to 256 bytes are left out.

    They are allocated_bytes, cached_bytes, peak_allocated_bytes, peak_reserved_bytes, allocations
    and system_allocations.
    """
    return _C.memory_stats(place_id(device))


def reset_peak_memory(device: DeviceLike = None) -> None:
    """Sets both peaks to their present values."""
    _C.reset_peak_memory(place_id(device))


reset_peak_memory_stats = reset_peak_memory


def reset_max_memory_allocated(device: DeviceLike = None) -> None:
    """Sets the peak of ``memory_allocated`` to its present value."""
    _C.reset_peak_memory(place_id(device), _ALLOCATED)


def reset_max_memory_reserved(device: DeviceLike = None) -> None:
    """Sets the peak of ``memory_reserved`` to its present value."""
    _C.reset_peak_memory(place_id(device), _RESERVED)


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


def max_memory_reserved(device: DeviceLike = None) -> int:
    """The peak of ``memory_reserved``."""
    return memory_stats(device)["peak_reserved_bytes"]


def memory_summary(device: DeviceLike = None) -> None:
    """Prints ``memory_stats``."""
    for name, count in memory_stats(device).items():
        print(f"{name}: {count:,}")


def counts(device: DeviceLike = None) -> dict[str, int]:
    """Its launches, vendor_launches, compiles, uploads, downloads, captures and replays."""
    return _C.device_counts(place_id(device))


def get_device_properties(device: DeviceLike = None) -> _C.DeviceProperties:
    """An accelerator's ``name``, ``total_memory``, ``major``, ``minor`` and ``can_capture``."""
    return _C.device_properties(place_id(device))


def get_device_name(device: DeviceLike = None) -> str:
    """An accelerator's model."""
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """An NVIDIA GPU's compute capability, such as (9, 0). Other accelerators give (0, 0)."""
    properties = get_device_properties(device)
    return properties.major, properties.minor
