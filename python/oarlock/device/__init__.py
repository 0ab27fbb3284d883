"""Where tensors live: the CPU, or an accelerator that a plug-in drives."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor, fallback_counts, plugins
from oarlock.device import cuda
from oarlock.device._generator import get_rng_state, manual_seed, set_rng_state
from oarlock.device._memory import (
    counts,
    empty_cache,
    get_device_name,
    get_device_properties,
    max_memory_allocated,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_peak_memory,
)
from oarlock.device._places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    Device,
    DeviceLike,
    Place,
    place_at,
    place_id,
)
from oarlock.device._streams import (
    Event,
    Stream,
    current_stream,
    set_stream,
    stream_guard,
    synchronize,
)
from oarlock.device._typed_tensors import (
    BFloat16Tensor,
    BoolTensor,
    ByteTensor,
    CharTensor,
    DoubleTensor,
    FloatTensor,
    HalfTensor,
    IntTensor,
    LongTensor,
    ShortTensor,
)

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CharTensor",
    "CustomPlace",
    "Device",
    "DoubleTensor",
    "Event",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "Place",
    "ShortTensor",
    "Stream",
    "counts",
    "cuda",
    "current_stream",
    "device_guard",
    "empty_cache",
    "fallback_counts",
    "get_available_device",
    "get_device",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "manual_seed",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "plugins",
    "reset_peak_memory",
    "set_device",
    "set_rng_state",
    "set_stream",
    "stream_guard",
    "synchronize",
]


def set_device(device: DeviceLike) -> Place:
    """Chooses where new tensors are made, in all threads, and returns that place."""
    id = place_id(device)
    _C.set_device(id)
    return place_at(id)


def get_device(input: Tensor | None = None) -> str | int:
    """The name of the current device; or the device number of a tensor, which is -1 on the CPU."""
    if input is None:
        return _C.place_name(_C.get_device())
    check_tensor("get_device", input, "input")
    return input.place.get_device_id()


@contextlib.contextmanager
def device_guard(device: DeviceLike) -> Iterator[None]:
    """Inside, it is the current device."""
    previous = _C.get_device()
    set_device(device)
    try:
        yield
    finally:
        _C.set_device(previous)


def get_available_device() -> list[str]:
    """The names of all accelerators."""
    return [f"{plugin.type}:{i}" for plugin in plugins() for i in range(plugin.device_count)]


def is_compiled_with_cuda() -> bool:
    """Whether an NVIDIA GPU can be used, which is what programs want to know by it."""
    return cuda.device_count() > 0


def is_compiled_with_rocm() -> bool:
    """Whether an AMD GPU can be used through ROCm, which is never."""
    return False


def is_compiled_with_xpu() -> bool:
    """Whether a Kunlun XPU can be used, which is never."""
    return False


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Whether a plug-in has a device of that type, such as "opencl"."""
    return device_type != "gpu" and _C.device_count(device_type) > 0
