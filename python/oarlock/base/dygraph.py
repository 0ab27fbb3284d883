"""The entry to eager mode that older programs use."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from oarlock.autograd import grad as grad
from oarlock.autograd import no_grad as no_grad
from oarlock.device import device_guard, get_device
from oarlock.utils import unique_name


@contextlib.contextmanager
def guard(place: Any = None) -> Iterator[None]:
    """Inside, the names of layers and parameters count from 0 again, as in Paddle."""
    with device_guard(get_device() if place is None else place), unique_name.guard():
        yield
