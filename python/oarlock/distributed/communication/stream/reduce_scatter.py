"""``reduce_scatter``, with a choice of stream."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import (
    ReduceOp,
    launch,
    one_tensor,
    reduction_of,
    tensor_list,
)
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def reduce_scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Tensor | Sequence[Tensor],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives the i-th rank the combination of all ranks' i-th blocks."""
    parts = tensor_list("reduce_scatter", tensor_or_tensor_list)
    arguments = one_tensor("reduce_scatter", tensor), parts, reduction_of(op)
    return launch("reduce_scatter", lambda _: arguments, group, sync_op, use_calc_stream)
