"""The places and scopes of ``paddle.static`` that eager programs use too."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence

from oarlock.device import CPUPlace, CUDAPlace, cuda


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """The CPU, ``device_count`` times: by default the environment's ``CPU_NUM``, or once."""
    count = int(os.environ.get("CPU_NUM", 1)) if device_count is None else device_count
    return [CPUPlace() for _ in range(count)]


def cuda_places(device_ids: Sequence[int] | int | None = None) -> list[CUDAPlace]:
    """The GPUs with these numbers, by default all. It is an error if there is none."""
    if device_ids is None:
        device_ids = range(max(cuda.device_count(), 1))
    return [CUDAPlace(i) for i in ([device_ids] if isinstance(device_ids, int) else device_ids)]


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Labels the ops of a static graph, so as in Paddle it leaves eager ones alone."""
    yield


@contextlib.contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """Places the ops of a static graph, so as in Paddle it leaves eager ones alone."""
    yield
