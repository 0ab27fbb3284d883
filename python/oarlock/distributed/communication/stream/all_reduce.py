"""``all_reduce``, with a choice of stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import ReduceOp, launch, one_tensor, reduction_of
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def all_reduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives every rank the combination of all ranks' values."""
    arguments = one_tensor("all_reduce", tensor), reduction_of(op)
    return launch("all_reduce", lambda _: arguments, group, sync_op, use_calc_stream)
