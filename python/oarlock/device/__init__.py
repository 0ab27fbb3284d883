"""Where tensors live: the CPU, or an accelerator that a plug-in drives."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor, fallback_counts, plugins
from oarlock._callable_module import make_callable
from oarlock.device import cuda
from oarlock.device._generator import get_rng_state, manual_seed, set_rng_state
from oarlock.device._memory import (
    counts,
    empty_cache,
    get_device_capability,
    get_device_name,
    get_device_properties,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
    reset_peak_memory,
    reset_peak_memory_stats,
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
    "StreamContext",
    "counts",
    "cuda",
    "current_stream",
    "device",
    "device_count",
    "device_guard",
    "empty_cache",
    "fallback_counts",
    "get_all_custom_device_type",
    "get_all_device_type",
    "get_available_custom_device",
    "get_available_device",
    "get_cudnn_version",
    "get_device",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "is_available",
    "is_bf16_supported",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_distribute",
    "is_compiled_with_ipu",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "is_current_stream_capturing",
    "manual_seed",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "plugins",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "reset_peak_memory",
    "reset_peak_memory_stats",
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


def device(device: DeviceLike = None) -> contextlib.AbstractContextManager[None]:
    """As ``device_guard``, where None is the current device."""
    return device_guard(device)


StreamContext = stream_guard


def get_available_device() -> list[str]:
    """The names of all accelerators."""
    return [f"{plugin.type}:{i}" for plugin in plugins() for i in range(plugin.device_count)]


def get_available_custom_device() -> list[str]:
    """The names of the accelerators of ``get_all_custom_device_type``."""
    kinds = get_all_custom_device_type()
    return [name for name in get_available_device() if name.partition(":")[0] in kinds]


def _current_type() -> str:
    return _C.place_name(_C.get_device()).partition(":")[0]


def get_all_device_type() -> list[str]:
    """The types of accelerator of which there is one.

    Programs take these for what they run on, so OpenCL, which comes with Oarlock, is listed only
    while it is the current device.
    """
    kinds = [plugin.type for plugin in plugins() if plugin.device_count]
    return [kind for kind in kinds if kind != "opencl" or kind == _current_type()]


def get_all_custom_device_type() -> list[str]:
    """As ``get_all_device_type``, but for "gpu"."""
    return [kind for kind in get_all_device_type() if kind != "gpu"]


def device_count() -> int:
    """How many accelerators of the current type there are; on the CPU, how many NVIDIA GPUs."""
    kind = _current_type()
    return _C.device_count("gpu" if kind == "cpu" else kind)


def is_available() -> bool:
    """Whether ``device_count`` is not zero."""
    return device_count() > 0


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether bfloat16 works, as it does everywhere; or whether this GPU computes in it."""
    return including_emulation or (_C.get_device() != 0 and get_device_capability() >= (8, 0))


def is_current_stream_capturing() -> bool:
    """Whether this thread is capturing a graph."""
    return _C.is_capturing()


def get_cudnn_version() -> None:
    """None: cuDNN is opened at run time, and its version changes nothing that a program may use."""


def is_compiled_with_distribute() -> bool:
    """Whether ``distributed`` is there, which is always."""
    return True


def is_compiled_with_cinn() -> bool:
    """Whether Paddle's compiler CINN is there, which is never."""
    return False


def is_compiled_with_ipu() -> bool:
    """Whether a Graphcore IPU can be used, which is never."""
    return False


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


make_callable(__name__, Device)
