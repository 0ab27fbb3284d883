"""``scatter``, on its group's own stream."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """The i-th rank's ``tensor`` becomes the ``tensor_list[i]`` of rank ``src``."""
    return stream.scatter(tensor, tensor_list, src, group, sync_op)
