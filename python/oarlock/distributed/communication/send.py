"""``send``, on its group's own stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def send(
    tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Sends ``tensor`` to rank ``dst``."""
    return stream.send(tensor, dst, group, sync_op)


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task | None:
    """``send`` with ``sync_op=False``."""
    return stream.send(tensor, dst, group, sync_op=False)
