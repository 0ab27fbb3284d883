"""``broadcast``, on its group's own stream."""

from __future__ import annotations

import pickle
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group, get_rank, group_or_all, takes_part


def broadcast(
    tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Overwrites ``tensor`` with that of rank ``src``."""
    return stream.broadcast(tensor, src, group, sync_op)


def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Gives ``object_list`` the contents that it has on rank ``src``."""
    if not takes_part(chosen := group_or_all(group), "broadcast_object_list"):
        return
    if get_rank() == src:
        _C.broadcast_bytes(pickle.dumps(object_list), src, chosen._native)
    else:
        object_list[:] = pickle.loads(_C.broadcast_bytes(b"", src, chosen._native))
