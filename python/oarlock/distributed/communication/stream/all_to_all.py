"""``alltoall``, with a choice of stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import launch, one_tensor, result_list, tensor_list
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def alltoall(
    out_tensor_or_tensor_list: Tensor | list[Tensor],
    in_tensor_or_tensor_list: Tensor | Sequence[Tensor],
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Block j of the i-th rank becomes block i of the j-th. An empty list is filled."""

    def arguments(_: Group) -> tuple[Any, ...]:
        parts = tensor_list("alltoall", in_tensor_or_tensor_list)
        if not parts:
            raise ValueError("alltoall: the list of inputs is empty")
        return result_list("alltoall", out_tensor_or_tensor_list, len(parts), parts[0]), parts

    return launch("alltoall", arguments, group, sync_op, use_calc_stream)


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
    tensors = one_tensor("alltoall_single", out_tensor), one_tensor("alltoall_single", in_tensor)
    return alltoall(*tensors, group, sync_op, use_calc_stream)
