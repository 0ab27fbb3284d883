"""``reduce_scatter``, on its group's own stream."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._launch import ReduceOp
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """The i-th rank's ``tensor`` becomes the combination of all ranks' ``tensor_list[i]``."""
    return stream.reduce_scatter(tensor, tensor_list, op, group, sync_op)
