"""Where tensors live, and how much memory they take. The only place is the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oarlock._C import empty_cache, memory_stats, reset_peak_memory

if TYPE_CHECKING:
    from oarlock._C import Tensor

__all__ = [
    "CPUPlace",
    "Place",
    "empty_cache",
    "get_device",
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
