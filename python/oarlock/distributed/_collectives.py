"""The collectives of ``stream``, on their group's own stream, as Paddle orders the arguments."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distributed import stream
from oarlock.distributed._group import Group, group_or_all, takes_part
from oarlock.distributed._task import Task
from oarlock.distributed.stream import ReduceOp


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrites ``tensor`` with the combination of all ranks' values."""
    return stream.all_reduce(tensor, op, group, sync_op)


def broadcast(
    tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrites ``tensor`` with that of rank ``src``."""
    return stream.broadcast(tensor, src, group, sync_op)


def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """As ``all_reduce``, but only rank ``dst`` gets the result."""
    return stream.reduce(tensor, dst, op, group, sync_op)


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Fills ``tensor_list`` with every rank's ``tensor``."""
    return stream.all_gather(tensor_list, tensor, group, sync_op)


def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """The i-th rank's ``tensor`` becomes the combination of all ranks' ``tensor_list[i]``."""
    return stream.reduce_scatter(tensor, tensor_list, op, group, sync_op)


def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """The i-th rank's ``tensor`` becomes the ``tensor_list[i]`` of rank ``src``."""
    return stream.scatter(tensor, tensor_list, src, group, sync_op)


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


def send(
    tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Sends ``tensor`` to rank ``dst``."""
    return stream.send(tensor, dst, group, sync_op)


def recv(
    tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrites ``tensor`` with the next message from rank ``src``."""
    return stream.recv(tensor, src, group, sync_op)


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task | None:
    """``send`` with ``sync_op=False``."""
    return stream.send(tensor, dst, group, sync_op=False)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task | None:
    """``recv`` with ``sync_op=False``."""
    if src is None:
        raise ValueError("irecv: name the rank to receive from")
    return stream.recv(tensor, src, group, sync_op=False)


def barrier(group: Group | None = None) -> None:
    """Returns once every rank of the group has called it."""
    if takes_part(chosen := group_or_all(group), "barrier"):
        _C.c_barrier(chosen._native)
