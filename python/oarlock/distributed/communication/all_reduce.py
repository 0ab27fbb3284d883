"""``all_reduce``, on its group's own stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._launch import ReduceOp
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrites ``tensor`` with the combination of all ranks' values."""
    return stream.all_reduce(tensor, op, group, sync_op)
