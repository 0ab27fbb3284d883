"""Places, and the names that stand for them. C++ knows each by a number."""

from __future__ import annotations

import atexit
import functools
from typing import Any, TypeAlias

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor

# An integer is a device of the current type, or else a GPU.
DeviceLike: TypeAlias = "Place | str | int | None"


class Place:
    """Where a tensor's memory is."""

    _id = 0
    _name = "cpu"

    def _open(self, name: str) -> None:
        self._id = place_id(name)
        self._name = _C.place_name(self._id)

    def is_cpu_place(self) -> bool:
        """Whether this is the CPU."""
        return self._id == 0

    def is_gpu_place(self) -> bool:
        """Whether this is an NVIDIA GPU."""
        return self.get_device_type() == "gpu"

    def is_cuda_pinned_place(self) -> bool:
        """Whether this is page-locked host memory, which is never."""
        return False

    def is_xpu_pinned_place(self) -> bool:
        """False: there are no XPUs."""
        return False

    def is_custom_place(self) -> bool:
        """Whether this is any other accelerator."""
        return not self.is_cpu_place() and not self.is_gpu_place()

    def get_device_type(self) -> str:
        """As in "gpu"."""
        return self._name.partition(":")[0]

    def get_device_id(self) -> int:
        """The number among the devices of its type; -1 for the CPU."""
        return int(self._name.partition(":")[2] or -1)

    gpu_device_id = custom_device_id = get_device_id
    custom_device_type = get_device_type

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and other._id == self._id

    def __hash__(self) -> int:
        return hash(self._name)

    def __repr__(self) -> str:
        return f"Place({self._name})"

    def __reduce__(self) -> tuple[Any, ...]:
        return place_named, (self._name,)  # Another process numbers its places anew.


class CPUPlace(Place):
    """The host's memory."""


class CUDAPlace(Place):
    """An NVIDIA GPU's memory. Making one is an error where there is no such GPU."""

    def __init__(self, device_id: int, /) -> None:
        self._open(f"gpu:{device_id}")


class CUDAPinnedPlace(Place):
    """Page-locked host memory. Tensors cannot lie there, so making one is an error."""

    def __init__(self) -> None:
        place_id(None, pin_memory=True)


class CustomPlace(Place):
    """The memory of a plug-in's device, as in ``CustomPlace("opencl", 0)``."""

    def __init__(self, device_type: str, device_id: int, /) -> None:
        self._open(f"{device_type}:{device_id}")


class Device(str):
    """A device by PyTorch's name, such as "cpu" or "cuda:0", with its ``type`` and ``index``."""

    __slots__ = ()

    def __new__(cls, type: DeviceLike = None, index: int | None = None) -> Device:
        name = type if isinstance(type, str) else _C.place_name(place_id(type))
        kind, _, number = name.partition(":")
        number = number if index is None else str(index)
        if number and not number.isdecimal():
            raise ValueError(f"Device: the index {number!r} of {name!r} is not a number")
        kind = "cuda" if kind == "gpu" and not isinstance(type, str) else kind
        return super().__new__(cls, f"{kind}:{number}" if number and kind != "cpu" else kind)

    @property
    def type(self) -> str:
        """As in "cuda"."""
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        """The number among the devices of its type, if the name has one."""
        number = self.partition(":")[2]
        return int(number) if number else None


@functools.cache
def place_at(id: int) -> Place:
    """The place with that number."""
    kind, _, index = _C.place_name(id).partition(":")
    if id == 0:
        return CPUPlace()
    return CUDAPlace(int(index)) if kind == "gpu" else CustomPlace(kind, int(index))


def place_named(name: str) -> Place:
    """As in "cpu" or "gpu:0"."""
    return place_at(place_id(name))


_opened = {0}


def place_id(device: DeviceLike, pin_memory: bool = False) -> int:
    """The number of a device, which its first use opens. None is the current one."""
    if pin_memory:
        raise NotImplementedError("pinned memory (pin_memory, CUDAPinnedPlace) is not supported")
    if device is None:
        return _C.get_device()
    if isinstance(device, Place):
        return device._id
    if type(device) is int:
        current = place_at(_C.get_device())
        device = f"{'gpu' if current.is_cpu_place() else current.get_device_type()}:{device}"
    if not isinstance(device, str):
        raise ValueError(f"the device {quote(device)} is not available; give a Place or a name")
    id = _C.find_place(device)
    if id not in _opened:
        _opened.add(id)
        # Waits at exit, while the driver is still loaded and an error can still be shown.
        atexit.register(_C.synchronize_all)
    return id


def moved(tensor: Tensor, id: int) -> Tensor:
    """The tensor itself if it is there, else a copy that gradients flow through."""
    return tensor if _C.place_of(tensor) == id else _C.move(tensor, id)
