"""Groups of ranks."""

from __future__ import annotations

import functools
import warnings
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.distributed.communication._task import open_tasks


class Group:
    """Ranks that communicate. ``new_group`` makes one."""

    def __init__(self, native: _C.Group) -> None:
        self._native = native
        self.id: int = native.id
        self.ranks: list[int] = native.ranks
        self.rank: int = native.rank
        self.nranks = self.world_size = len(self.ranks) if self.is_member() else -1
        self.name = f"group {self.id}"

    def is_member(self) -> bool:
        """Whether this process is one of its ranks."""
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        """The position of a rank of the job in this group, or -1."""
        return self.ranks.index(rank) if rank in self.ranks else -1

    def __reduce__(self) -> tuple[Any, ...]:
        return get_group, (self.id,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Group:
        return self

    def __repr__(self) -> str:
        return f"Group(id={self.id}, ranks={self.ranks}, rank={self.rank})"


groups_by_id: dict[int, Group] = {}


@functools.cache
def all_ranks() -> Group:
    return Group(_C.Group())


def group_or_all(group: Group | None) -> Group:
    if group is None:
        return all_ranks()
    if not isinstance(group, Group):
        raise TypeError(f"group must be a Group from new_group, or None; got {quote(group)}")
    return group


def takes_part(group: Group, caller: str) -> bool:
    """As in Paddle, a collective only warns on a rank outside its group."""
    if not group.is_member():
        warnings.warn(f"{caller}: rank {get_rank()} is no member of {group.name}", stacklevel=3)
    return group.is_member()


def refuse_nccl_options(caller: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise NotImplementedError(f"{caller}: {name} is not supported; set NCCL's variables")


def is_initialized() -> bool:
    """Whether this process has joined its job."""
    return _C.is_initialized()


def get_rank(group: Group | None = None) -> int:
    """This process's position in the job or the group; -1 outside it."""
    return _C.get_rank() if group is None else group_or_all(group).rank


def get_world_size(group: Group | None = None) -> int:
    """How many ranks the job or the group has; -1 outside it."""
    return _C.get_world_size() if group is None else group_or_all(group).nranks


def get_group(id: int = 0) -> Group:
    """The group with this ``id``; 0 is that of all ranks."""
    if id != 0 and id not in groups_by_id:
        raise ValueError(f"get_group: there is no group {quote(id)}")
    return groups_by_id[id] if id != 0 else all_ranks()


def destroy_process_group(group: Group | None = None) -> None:
    """Makes ``get_group`` forget a group, or all new ones. Communicators last until the exit."""
    if group is None:
        groups_by_id.clear()
    else:
        groups_by_id.pop(group_or_all(group).id, None)


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Waits for the tasks that write ``tensor``, whichever group and stream they are on."""
    group_or_all(group)
    for task in list(open_tasks.values()):
        if any(result is tensor for result in task._results):
            task.wait()


def barrier(group: Group | None = None) -> None:
    """Returns once every rank of the group has called it."""
    if takes_part(chosen := group_or_all(group), "barrier"):
        _C.c_barrier(chosen._native)
