"""``scatter``, with a choice of stream."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import launch, one_tensor, tensor_list
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group


def scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Tensor | Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task | None:
    """Gives the i-th rank the i-th block of ``src``. The others' blocks are not read."""
    given = [] if tensor_or_tensor_list is None else tensor_or_tensor_list
    arguments = one_tensor("scatter", tensor), tensor_list("scatter", given), src
    return launch("scatter", lambda _: arguments, group, sync_op, use_calc_stream)
