"""What a ``Model`` does differently on several ranks."""

from __future__ import annotations

import copy
from typing import Any

from oarlock import distributed
from oarlock.io import DistributedBatchSampler


def with_all_samples(batches: Any) -> Any:
    """Each rank evaluates and predicts all of the data, so results never depend on the ranks."""
    sampler = getattr(batches, "batch_sampler", None)
    if not isinstance(sampler, DistributedBatchSampler) or distributed.get_world_size() == 1:
        return batches
    whole = copy.copy(batches)
    whole._idle_pool = None
    whole.batch_sampler = DistributedBatchSampler(
        sampler.dataset, sampler.batch_size, 1, 0, drop_last=sampler.drop_last
    )
    return whole


def any_rank(condition: bool) -> bool:
    """Ranks must stop together, though their callbacks see different losses."""
    if distributed.get_world_size() == 1:
        return condition
    conditions: list[bool] = []
    distributed.all_gather_object(conditions, condition)
    return any(conditions)
