"""The ranks of the job, and groups of them."""

from __future__ import annotations

import datetime
import functools
import operator
import warnings
from collections.abc import Iterable
from typing import Any

from oarlock import _C
from oarlock._arguments import quote

# Paddle's names for its libraries. Here the tensor's device chooses.
_BACKENDS = (None, "auto", "mpi", "gloo", "nccl")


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


_groups: dict[int, Group] = {}


@functools.cache
def _all_ranks() -> Group:
    return Group(_C.Group())


def group_or_all(group: Group | None) -> Group:
    if group is None:
        return _all_ranks()
    if not isinstance(group, Group):
        raise TypeError(f"group must be a Group from new_group, or None; got {quote(group)}")
    return group


def takes_part(group: Group, caller: str) -> bool:
    """As in Paddle, a collective only warns on a rank outside its group."""
    if not group.is_member():
        warnings.warn(f"{caller}: rank {get_rank()} is no member of {group.name}", stacklevel=3)
    return group.is_member()


def _refuse_nccl_options(caller: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise NotImplementedError(f"{caller}: {name} is not supported; set NCCL's variables")


def init_parallel_env(nccl_config: None = None) -> Group:
    """Joins the other ranks, and returns the group of all. Without a launcher there is one."""
    _refuse_nccl_options("init_parallel_env", nccl_config=nccl_config)
    return _all_ranks()


def is_available() -> bool:
    """True: one rank always works, and several say what they lack."""
    return True


def is_initialized() -> bool:
    """Whether this process has joined its job."""
    return _C.is_initialized()


def get_rank(group: Group | None = None) -> int:
    """This process's position in the job or the group; -1 outside it."""
    return _C.get_rank() if group is None else group_or_all(group).rank


def get_world_size(group: Group | None = None) -> int:
    """How many ranks the job or the group has; -1 outside it."""
    return _C.get_world_size() if group is None else group_or_all(group).nranks


def new_group(
    ranks: Iterable[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta | float | None = None,
    nccl_comm_init_option: int = 0,
    nccl_config: None = None,
) -> Group:
    """A group of ``ranks``, by default all. Every rank of the job must make the same call.

    ``timeout`` replaces ``FLAGS_collective_timeout``. Every ``backend`` serves every tensor: MPI
    those on the host, and NCCL those on a GPU.
    """
    _refuse_nccl_options(
        "new_group", nccl_comm_init_option=nccl_comm_init_option, nccl_config=nccl_config
    )
    if backend not in _BACKENDS:
        raise ValueError(f"new_group: backend must be in {_BACKENDS}, got {quote(backend)}")
    members = range(get_world_size()) if ranks is None else map(operator.index, ranks)
    seconds = timeout.total_seconds() if isinstance(timeout, datetime.timedelta) else timeout
    group = Group(_C.new_group(list(members), seconds))
    _groups[group.id] = group
    return group


def get_group(id: int = 0) -> Group:
    """The group with this ``id``; 0 is that of all ranks."""
    if id != 0 and id not in _groups:
        raise ValueError(f"get_group: there is no group {quote(id)}")
    return _groups[id] if id != 0 else _all_ranks()


def destroy_process_group(group: Group | None = None) -> None:
    """Makes ``get_group`` forget a group, or all new ones. Communicators last until the exit."""
    if group is None:
        _groups.clear()
    else:
        _groups.pop(group_or_all(group).id, None)


class ParallelEnv:
    """Where this process stands in its job."""

    def __init__(self) -> None:
        # As in Paddle, `local_rank` is an old name for `rank`.
        self.rank = self.local_rank = get_rank()
        self.world_size = self.nranks = get_world_size()

    @property
    def device_id(self) -> int:
        """The GPU that ``set_device("gpu")`` takes; without any, the position on this host."""
        count = _C.device_count("gpu")
        return _C.get_local_rank() % count if count else _C.get_local_rank()

    dev_id = device_id
