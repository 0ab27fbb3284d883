"""What a ``Model`` does differently on several ranks."""

from __future__ import annotations

import copy
import os
from typing import Any

from oarlock import distributed
from oarlock.io import DistributedBatchSampler
from oarlock.nn import Layer


def is_distributed() -> bool:
    """Whether several ranks train one model. The tasks of a bare mpiexec or srun may be a sweep."""
    is_one_job = distributed.is_initialized() or "OARLOCK_LAUNCHED" in os.environ
    return is_one_job and distributed.get_world_size() > 1


def is_follower() -> bool:
    """Whether this is a rank other than the first, which alone logs and saves."""
    return is_distributed() and distributed.get_rank() > 0


def with_all_samples(batches: Any) -> Any:
    """The loader without its split over ranks, since each rank evaluates all of the data."""
    sampler = getattr(batches, "batch_sampler", None)
    if not isinstance(sampler, DistributedBatchSampler) or not is_distributed():
        return batches
    whole = copy.copy(batches)
    whole._idle_pool = None
    whole.batch_sampler = DistributedBatchSampler(
        sampler.dataset, sampler.batch_size, 1, 0, drop_last=sampler.drop_last
    )
    return whole


def broadcast_statistics(network: Layer) -> None:
    """Gives all ranks the first rank's running statistics, which are the ones that get saved."""
    if is_distributed():
        for tensor in (*network.parameters(), *network.buffers()):
            if tensor.stop_gradient:
                distributed.broadcast(tensor, 0)


def any_rank(condition: bool) -> bool:
    """Whether it holds on any rank. Ranks see different losses, but must stop together."""
    if not is_distributed():
        return condition
    conditions: list[bool] = []
    distributed.all_gather_object(conditions, condition)
    return any(conditions)
