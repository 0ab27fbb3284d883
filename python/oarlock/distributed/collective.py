"""Making groups of ranks."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Iterable

from oarlock import _C
from oarlock._arguments import quote
from oarlock.distributed.communication.group import (
    Group,
    get_world_size,
    groups_by_id,
    refuse_nccl_options,
)

# Paddle's backends. All are accepted, since the tensor's device chooses the library.
_BACKENDS = (None, "auto", "mpi", "gloo", "nccl")


def is_available() -> bool:
    """True: one rank always works, and several say what they lack."""
    return True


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
    refuse_nccl_options(
        "new_group", nccl_comm_init_option=nccl_comm_init_option, nccl_config=nccl_config
    )
    if backend not in _BACKENDS:
        raise ValueError(f"new_group: backend must be in {_BACKENDS}, got {quote(backend)}")
    members = range(get_world_size()) if ranks is None else map(operator.index, ranks)
    seconds = timeout.total_seconds() if isinstance(timeout, datetime.timedelta) else timeout
    group = Group(_C.new_group(list(members), seconds))
    groups_by_id[group.id] = group
    return group
