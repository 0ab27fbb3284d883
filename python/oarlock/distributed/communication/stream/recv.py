"""``recv``, with a choice of stream."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import launch, one_tensor
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def recv(
    tensor: Tensor,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Receives the next message from ``src``, which must have this dtype and size."""
    arguments = one_tensor("recv", tensor), src
    return launch("recv", lambda _: arguments, group, sync_op, use_calc_stream)
