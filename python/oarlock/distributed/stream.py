"""The collectives, with a choice of stream.

On a device they run on their group's own stream, or with ``use_calc_stream`` on the current one.
Results are written in place, outside the graph. ``src`` and ``dst`` are ranks in the job. Where
there is one block for each rank, give a list, or one tensor that stacks or concatenates them.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any

import oarlock
from oarlock import _C
from oarlock._C import Tensor
from oarlock.distributed._group import Group, group_or_all, takes_part
from oarlock.distributed._task import Task, open_tasks


class ReduceOp(enum.IntEnum):
    """How the ranks' values are combined. NaN wins a maximum or a minimum."""

    SUM = 0
    MAX = 1
    MIN = 2
    PROD = 3
    AVG = 4


def _reduction(op: int) -> _C.Reduction:
    return _C.Reduction[ReduceOp(op).name]


def _tensors(caller: str, given: Any) -> list[Tensor]:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    for x in listed:
        if not isinstance(x, Tensor):
            raise TypeError(f"{caller}: needs a Tensor, got {type(x).__name__}")
    return listed


def _one(caller: str, given: object) -> Tensor:
    return _tensors(caller, [given])[0]


def _run(
    caller: str,
    arguments: Callable[[Group], tuple[Any, ...]],
    group: Group | None,
    sync_op: bool,
    use_calc_stream: bool,
) -> Task | None:
    """The first of the arguments is what the collective writes."""
    chosen = group_or_all(group)
    if not takes_part(chosen, caller):
        return None
    given = arguments(chosen)
    options = _C.CollectiveOptions(chosen._native, bool(sync_op), bool(use_calc_stream))
    task = Task(getattr(_C, f"c_{caller}")(*given, options), _tensors(caller, given[0]))
    if not sync_op:
        open_tasks[id(task)] = task
    return task


def _results(caller: str, given: Any, count: int, block: Tensor) -> list[Tensor]:
    """An empty list is filled."""
    if isinstance(given, list) and not given:
        given.extend(oarlock.zeros_like(block) for _ in range(count))
    return _tensors(caller, given)


def all_reduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives every rank the combination of all ranks' values."""
    arguments = _one("all_reduce", tensor), _reduction(op)
    return _run("all_reduce", lambda _: arguments, group, sync_op, use_calc_stream)


def broadcast(
    tensor: Tensor,
    src: int,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives every rank the values of ``src``."""
    arguments = _one("broadcast", tensor), src
    return _run("broadcast", lambda _: arguments, group, sync_op, use_calc_stream)


def reduce(
    tensor: Tensor,
    dst: int = 0,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives ``dst`` the combination of all ranks' values. The others keep theirs."""
    arguments = _one("reduce", tensor), dst, _reduction(op)
    return _run("reduce", lambda _: arguments, group, sync_op, use_calc_stream)


def all_gather(
    tensor_or_tensor_list: Tensor | list[Tensor],
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives every rank the tensors of all. An empty list is filled."""

    def arguments(chosen: Group) -> tuple[Any, ...]:
        own = _one("all_gather", tensor)
        return _results("all_gather", tensor_or_tensor_list, chosen.nranks, own), own

    return _run("all_gather", arguments, group, sync_op, use_calc_stream)


def reduce_scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Tensor | Sequence[Tensor],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives the i-th rank the combination of all ranks' i-th blocks."""
    parts = _tensors("reduce_scatter", tensor_or_tensor_list)
    arguments = _one("reduce_scatter", tensor), parts, _reduction(op)
    return _run("reduce_scatter", lambda _: arguments, group, sync_op, use_calc_stream)


def scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Tensor | Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives the i-th rank the i-th block of ``src``. The others' blocks are not read."""
    given = [] if tensor_or_tensor_list is None else tensor_or_tensor_list
    arguments = _one("scatter", tensor), _tensors("scatter", given), src
    return _run("scatter", lambda _: arguments, group, sync_op, use_calc_stream)


def alltoall(
    out_tensor_or_tensor_list: Tensor | list[Tensor],
    in_tensor_or_tensor_list: Tensor | Sequence[Tensor],
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Block j of the i-th rank becomes block i of the j-th. An empty list is filled."""

    def arguments(_: Group) -> tuple[Any, ...]:
        parts = _tensors("alltoall", in_tensor_or_tensor_list)
        if not parts:
            raise ValueError("alltoall: the list of inputs is empty")
        return _results("alltoall", out_tensor_or_tensor_list, len(parts), parts[0]), parts

    return _run("alltoall", arguments, group, sync_op, use_calc_stream)


def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    out_split_sizes: Sequence[int] | None = None,
    in_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """``alltoall`` of two tensors that are split evenly along their first axis."""
    if out_split_sizes or in_split_sizes:
        raise NotImplementedError("alltoall_single: split sizes are not supported; pad the blocks")
    tensors = _one("alltoall_single", out_tensor), _one("alltoall_single", in_tensor)
    return alltoall(*tensors, group, sync_op, use_calc_stream)


def send(
    tensor: Tensor,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Sends to ``dst``. With ``sync_op``, it may wait until that receives."""
    arguments = _one("send", tensor), dst
    return _run("send", lambda _: arguments, group, sync_op, use_calc_stream)


def recv(
    tensor: Tensor,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Receives the next message from ``src``, which must have this dtype and size."""
    arguments = _one("recv", tensor), src
    return _run("recv", lambda _: arguments, group, sync_op, use_calc_stream)
