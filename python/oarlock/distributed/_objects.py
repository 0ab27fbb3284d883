"""Collectives on Python objects. They travel as pickles, so ranks must trust each other."""

from __future__ import annotations

import pickle
from typing import Any

from oarlock import _C
from oarlock.distributed._group import Group, get_rank, group_or_all, takes_part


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


def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Gives ``object_list`` the contents that it has on rank ``src``."""
    if not takes_part(chosen := group_or_all(group), "broadcast_object_list"):
        return
    if get_rank() == src:
        _C.broadcast_bytes(pickle.dumps(object_list), src, chosen._native)
    else:
        object_list[:] = pickle.loads(_C.broadcast_bytes(b"", src, chosen._native))
