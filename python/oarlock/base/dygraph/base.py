"""Eager mode, which is the only one, and its gradient switches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from oarlock.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock.base import unique_name
from oarlock.device import device_guard, get_device, set_device

__all__ = [
    "disable_static",
    "enable_grad",
    "enable_static",
    "grad",
    "guard",
    "is_grad_enabled",
    "no_grad",
    "set_grad_enabled",
]


@contextlib.contextmanager
def guard(place: Any = None) -> Iterator[None]:
    """Inside, the names of layers and parameters count from 0 again, as in Paddle."""
    with device_guard(get_device() if place is None else place), unique_name.guard():
        yield


def disable_static(place: Any = None) -> None:
    """Chooses eager mode, the only one, and the device if one is given."""
    if place is not None:
        set_device(place)


def enable_static() -> None:
    """Does nothing, so that scripts which run exported models work. Ops go on running at once, and
    what builds a static graph raises ``NotImplementedError``."""
