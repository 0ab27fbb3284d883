"""The mode of execution, which is always eager, and what Paddle keeps beside it."""

from __future__ import annotations

from typing import Any

from oarlock._C import get_default_dtype as get_default_dtype
from oarlock._checkpoint import load as load
from oarlock._checkpoint import save as save
from oarlock._parameter import ParamAttr as ParamAttr
from oarlock._settings import get_flags as get_flags
from oarlock._settings import set_default_dtype as set_default_dtype
from oarlock._settings import set_flags as set_flags
from oarlock.base import core as core
from oarlock.base.framework import in_dygraph_mode
from oarlock.device import CPUPlace as CPUPlace
from oarlock.device import CUDAPlace as CUDAPlace
from oarlock.device import set_device

in_dynamic_mode = in_dygraph_mode


def disable_static(place: Any = None) -> None:
    """Chooses eager mode, the only one, and the device if one is given."""
    if place is not None:
        set_device(place)


def enable_static() -> None:
    """Refused: there is no static-graph mode."""
    raise NotImplementedError("Oarlock has no static-graph mode; use jit.to_static")


def disable_signal_handler() -> None:
    """Leaves signals to Python, as they are anyway."""
