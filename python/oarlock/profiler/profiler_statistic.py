"""The orders of the profiler's tables."""

from __future__ import annotations

import enum


class SortedKeys(enum.Enum):
    """The order of a summary's rows. Only the CPU's keys are supported."""

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3
    GPUTotal = 4
    GPUAvg = 5
    GPUMax = 6
    GPUMin = 7
