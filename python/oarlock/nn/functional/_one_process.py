"""For the functions that Paddle can spread over several ranks, each with some of the classes."""

from __future__ import annotations

from typing import Any

from oarlock import _C


def check_one_process(caller: str, group: Any) -> None:
    """``group`` is a group of ranks, None for all ranks, or False for this one alone."""
    if group is False:
        return
    if group is not None and not hasattr(group, "nranks"):
        raise ValueError(
            f"{caller}: group must be a Group, None or False, not {type(group).__name__}"
        )
    ranks = _C.get_world_size() if group is None else group.nranks
    if ranks > 1:
        raise NotImplementedError(
            f"{caller}: {ranks} ranks cannot share the classes; pass group=False if each has all"
        )
