"""``reduce``, on its group's own stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._launch import ReduceOp as ReduceOp
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """As ``all_reduce``, but only rank ``dst`` gets the result."""
    return stream.reduce(tensor, dst, op, group, sync_op)
