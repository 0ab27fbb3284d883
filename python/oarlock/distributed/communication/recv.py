"""``recv``, on its group's own stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def recv(
    tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrites ``tensor`` with the next message from rank ``src``."""
    return stream.recv(tensor, src, group, sync_op)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task | None:
    """``recv`` with ``sync_op=False``."""
    if src is None:
        raise ValueError("irecv: name the rank to receive from")
    return stream.recv(tensor, src, group, sync_op=False)
