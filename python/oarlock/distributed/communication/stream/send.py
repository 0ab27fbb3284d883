"""``send``, with a choice of stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import launch, one_tensor
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def send(
    tensor: Tensor,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Sends to ``dst``. With ``sync_op``, it may wait until that receives."""
    arguments = one_tensor("send", tensor), dst
    return launch("send", lambda _: arguments, group, sync_op, use_calc_stream)
