"""``alltoall``, on its group's own stream."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def alltoall(
    out_tensor_list: list[Tensor],
    in_tensor_list: Sequence[Tensor],
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """Input j of the i-th rank becomes output i of the j-th."""
    return stream.alltoall(out_tensor_list, in_tensor_list, group, sync_op)


def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """``alltoall`` of two tensors that are split evenly along their first axis."""
    sizes = out_split_sizes, in_split_sizes
    return stream.alltoall_single(out_tensor, in_tensor, *sizes, group, sync_op)
