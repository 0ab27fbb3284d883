"""``broadcast``, with a choice of stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import launch, one_tensor
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def broadcast(
    tensor: Tensor,
    src: int,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives every rank the values of ``src``."""
    arguments = one_tensor("broadcast", tensor), src
    return launch("broadcast", lambda _: arguments, group, sync_op, use_calc_stream)
