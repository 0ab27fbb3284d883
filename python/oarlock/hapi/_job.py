"""What a ``Model`` does differently on several ranks."""

from __future__ import annotations

import copy
import os
from typing import Any

from oarlock import distributed
from oarlock.io import DistributedBatchSampler
from oarlock.nn import Layer


def is_shared() -> bool:
    """The tasks of a bare mpiexec or srun may be separate runs, as in a sweep."""
    is_one_job = distributed.is_initialized() or "OARLOCK_LAUNCHED" in os.environ
    return is_one_job and distributed.get_world_size() > 1


def is_follower() -> bool:
    """Only the first rank logs and saves."""
    return is_shared() and distributed.get_rank() > 0


def with_all_samples(batches: Any) -> Any:
    """Each rank evaluates and predicts all of the data."""
    sampler = getattr(batches, "batch_sampler", None)
    if not isinstance(sampler, DistributedBatchSampler) or not is_shared():
        return batches
    whole = copy.copy(batches)
    whole._idle_pool = None
    whole.batch_sampler = DistributedBatchSampler(
        sampler.dataset, sampler.batch_size, 1, 0, drop_last=sampler.drop_last
    )
    return whole


def share_statistics(network: Layer) -> None:
    """Batch norms have seen different batches, and the first rank's are those that are saved."""
    if is_shared():
        for tensor in (*network.parameters(), *network.buffers()):
            if tensor.stop_gradient:
                distributed.broadcast(tensor, 0)


def any_rank(condition: bool) -> bool:
    """Ranks must stop together, though their callbacks see different losses."""
    if not is_shared():
        return condition
    conditions: list[bool] = []
    distributed.all_gather_object(conditions, condition)
    return any(conditions)
