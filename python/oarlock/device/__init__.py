"""Where tensors live, and how much memory they take. The only place is the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oarlock._C import empty_cache, memory_stats, reset_peak_memory
from oarlock.device import cuda

if TYPE_CHECKING:
    from oarlock._C import Tensor

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "Place",
    "cuda",
    "empty_cache",
    "get_device",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "memory_stats",
    "reset_peak_memory",
    "set_device",
]


class Place:
    """Where a tensor's memory is."""

    def is_cpu_place(self) -> bool:
        """Whether this is the CPU."""
        return True

    def is_gpu_place(self) -> bool:
        """Whether this is a GPU."""
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place)

    def __hash__(self) -> int:
        return hash("cpu")

    def __repr__(self) -> str:
        return "Place(cpu)"


class CPUPlace(Place):
    """The host's memory."""


class CUDAPlace(Place):
    """A GPU's memory. Making one is an error, as in Paddle's builds for the CPU."""

    def __init__(self, device_id: int, /) -> None:
        check_device(f"gpu:{device_id}")


def check_device(device: object, pin_memory: bool = False) -> None:
    """Refuses every device but the CPU."""
    if not (device is None or isinstance(device, Place) or device in ("cpu", "cpu:0")):
        raise ValueError(f"the device {device!r} is not available; there is only 'cpu'")
    if pin_memory:
        raise NotImplementedError("pin_memory=True needs a GPU, and there is only 'cpu'")


def set_device(device: Place | str) -> Place:
    """Chooses where new tensors are made, and returns that place."""
    check_device(device)
    return CPUPlace()


def get_device(input: Tensor | None = None) -> str | int:
    """The name of the current device; or the device number of a tensor, which is -1 on the CPU."""
    return "cpu" if input is None else -1


def is_compiled_with_cuda() -> bool:
    """Whether an NVIDIA GPU can be used, which is never."""
    return False


def is_compiled_with_rocm() -> bool:
    """Whether an AMD GPU can be used, which is never."""
    return False


def is_compiled_with_xpu() -> bool:
    """Whether a Kunlun XPU can be used, which is never."""
    return False


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Whether one of Paddle's plug-in devices can be used, which is never."""
    return False
