"""Which steps are recorded."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Sequence

from oarlock import _C
from oarlock._arguments import quote


class ProfilerState(enum.Enum):
    """READY warms up and keeps nothing. RECORD_AND_RETURN is the last step of a window."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


Scheduler = Callable[[int], ProfilerState]


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Scheduler:
    """After ``skip_first`` steps, cycles through so many closed, ready and recorded ones.

    It does so ``repeat`` times, or with 0 for ever.
    """
    closed, ready, record, repeat, skip_first = map(
        operator.index, (closed, ready, record, repeat, skip_first)
    )

    def state_at(step: int) -> ProfilerState:
        return ProfilerState(_C.scheduled_state(closed, ready, record, repeat, skip_first, step))

    try:
        state_at(0)
    except ValueError as error:
        raise AssertionError(str(error)) from None  # As in Paddle.
    return state_at


def to_scheduler(scheduler: Scheduler | Sequence[int] | None) -> Scheduler:
    """``(start, end)`` records those steps, without ``end``. None records all."""
    if scheduler is None:
        return lambda step: ProfilerState.RECORD
    if callable(scheduler):
        return scheduler
    if not (isinstance(scheduler, (tuple, list)) and len(scheduler) == 2):
        raise AssertionError(
            f"scheduler must be a function or (start, end), not {quote(scheduler)}"
        )
    start, end = max(scheduler[0], 0), scheduler[1]
    if end <= start:
        raise AssertionError(f"the scheduler {quote(scheduler)} holds no step")
    ready = min(start, 1)
    return make_scheduler(closed=start - ready, ready=ready, record=end - start, repeat=1)
