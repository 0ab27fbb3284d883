"""Small internals of Paddle that trainers use."""

from __future__ import annotations

import logging
from types import SimpleNamespace
from typing import NoReturn

from oarlock import _C, device
from oarlock._C import Tensor
from oarlock.amp.auto_cast import get_autocast_dtype, is_autocast_enabled
from oarlock.device._places import Place, place_at, place_id

# Trainers begin their messages with these.
LOSS_INF_ERROR = "PaddleRecall error(104): LossInf"
LOSS_NAN_ERROR = "PaddleRecall error(102): LossNan"

parallel_helper = SimpleNamespace(_is_parallel_ctx_initialized=_C.is_initialized)
logger = logging.getLogger("oarlock.fleet")


def amp_state() -> dict[str, object] | None:
    """The settings of the ``auto_cast`` that is in effect, if any is."""
    return {"enable": True, "dtype": get_autocast_dtype()} if is_autocast_enabled() else None


def amp_global_state() -> SimpleNamespace:
    """Has the dtype that products now run in, as ``amp_dtype``."""
    return SimpleNamespace(amp_dtype=get_autocast_dtype() if is_autocast_enabled() else "float32")


def current_place() -> Place:
    """Where new tensors go."""
    return place_at(place_id(None))


def get_timers() -> NoReturn:
    """Fails as Paddle's does until a pipeline has started its timers."""
    raise AssertionError("there are no pipeline timers")


def is_timer_initialized() -> bool:
    """False: only pipelines have timers."""
    return False


def device_memory_stat_current_value(kind: str, device_id: int) -> int:
    """The bytes that are "Allocated" or "Reserved" on a device."""
    return {"Allocated": device.memory_allocated, "Reserved": device.memory_reserved}[kind](
        device_id
    )


def device_memory_stat_peak_value(kind: str, device_id: int) -> int:
    """The most bytes that were "Allocated" or "Reserved" on a device."""
    peaks = {"Allocated": device.max_memory_allocated, "Reserved": device.max_memory_reserved}
    return peaks[kind](device_id)


def squared_norm(x: Tensor) -> Tensor:
    """The sum of the squares, with shape [1]."""
    return _C.square(x).sum().reshape([1])


def has_cuda() -> bool:
    """Whether there is an NVIDIA GPU."""
    return _C.device_count("gpu") > 0


def xpu_count() -> int:
    """How many devices a plug-in of that type has."""
    return _C.device_count("xpu")
