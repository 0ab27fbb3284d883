"""``all_gather``, on its group's own stream."""

from __future__ import annotations

import pickle
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distributed.communication import stream
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.group import Group, group_or_all, takes_part


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    """Fills ``tensor_list`` with every rank's ``tensor``."""
    return stream.all_gather(tensor_list, tensor, group, sync_op)


def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Puts every rank's ``obj`` in ``object_list``, which is empty or has a place for each."""
    if not takes_part(chosen := group_or_all(group), "all_gather_object"):
        return
    if len(object_list) not in (0, chosen.nranks):
        raise ValueError(
            f"all_gather_object: the list must be empty or have {chosen.nranks} places, "
            f"not {len(object_list)}"
        )
    object_list[:] = map(pickle.loads, _C.all_gather_bytes(pickle.dumps(obj), chosen._native))
