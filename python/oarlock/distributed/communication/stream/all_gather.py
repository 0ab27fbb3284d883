"""``all_gather``, with a choice of stream."""

from __future__ import annotations

from typing import Any

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import launch, one_tensor, result_list
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def all_gather(
    tensor_or_tensor_list: Tensor | list[Tensor],
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives every rank the tensors of all. An empty list is filled."""

    def arguments(chosen: Group) -> tuple[Any, ...]:
        own = one_tensor("all_gather", tensor)
        return result_list("all_gather", tensor_or_tensor_list, chosen.nranks, own), own

    return launch("all_gather", arguments, group, sync_op, use_calc_stream)
