"""Checking the arguments of a collective, and starting it."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import as_list
from oarlock.distributed.communication._task import Task, open_tasks
from oarlock.distributed.communication.group import Group, group_or_all, takes_part


class ReduceOp(enum.IntEnum):
    """How the ranks' values are combined. NaN wins a maximum or a minimum."""

    SUM = 0
    MAX = 1
    MIN = 2
    PROD = 3
    AVG = 4


def reduction_of(op: int) -> _C.Reduction:
    return _C.Reduction[ReduceOp(op).name]


def tensor_list(caller: str, given: Any) -> list[Tensor]:
    listed = as_list(given)
    for x in listed:
        if not isinstance(x, Tensor):
            raise TypeError(f"{caller}: needs a Tensor, got {type(x).__name__}")
    return listed


def one_tensor(caller: str, given: object) -> Tensor:
    return tensor_list(caller, [given])[0]


def launch(
    caller: str,
    arguments: Callable[[Group], tuple[Any, ...]],
    group: Group | None,
    sync_op: bool,
    use_calc_stream: bool,
) -> Task | None:
    """Starts the collective ``caller``. ``arguments`` gives its operands, the outputs first."""
    chosen = group_or_all(group)
    if not takes_part(chosen, caller):
        return None
    given = arguments(chosen)
    options = _C.CollectiveOptions(chosen._native, bool(sync_op), bool(use_calc_stream))
    task = Task(getattr(_C, f"c_{caller}")(*given, options), tensor_list(caller, given[0]))
    if not sync_op:
        open_tasks[id(task)] = task
    return task


def result_list(caller: str, given: Any, count: int, block: Tensor) -> list[Tensor]:
    """The output tensors. An empty list first gets ``count`` zero tensors like ``block``."""
    if isinstance(given, list) and not given:
        given.extend(_C.zeros_like(block) for _ in range(count))
    return tensor_list(caller, given)
