"""How ranks are arranged along the axes of parallelism."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Sequence
from typing import Any

from oarlock.distributed.collective import new_group
from oarlock.distributed.communication.group import Group, all_ranks, get_rank, get_world_size

# Paddle's name for the one that `fleet.init` made.
_HYBRID_PARALLEL_GROUP: HybridCommunicateGroup | None = None


class CommunicateTopology:
    """A grid of ranks with named axes, numbered in row-major order."""

    def __init__(
        self,
        hybrid_group_names: Sequence[str] = ["data", "pipe", "sharding", "sep", "context", "model"],
        dims: Sequence[int] = [1, 1, 1, 1, 1, 1],
    ) -> None:
        if len(hybrid_group_names) != len(dims) or min(dims, default=1) < 1:
            raise ValueError(f"CommunicateTopology: {dims} are no sizes for {hybrid_group_names}")
        self._parallel_names, self._dims = list(hybrid_group_names), list(dims)
        new_type: Any = collections.namedtuple  # A type checker wants literal field names.
        self.coordinate = new_type("Coordinate", self._parallel_names)
        self._coordinates = [self.coordinate(*at) for at in itertools.product(*map(range, dims))]

    def get_hybrid_group_names(self) -> list[str]:
        """The axes."""
        return self._parallel_names

    def get_dim(self, axis_name: str) -> int:
        """The length of an axis."""
        return self._dims[self._parallel_names.index(axis_name)]

    get_dim_size = get_dim

    def world_size(self) -> int:
        """How many ranks the grid has."""
        return math.prod(self._dims)

    def get_rank(self, **args: int) -> int:
        """The rank at a position on every axis."""
        return self._coordinates.index(self.coordinate(**args))

    def get_coord(self, rank: int) -> Any:
        """A rank's positions, as a named tuple."""
        return self._coordinates[rank]

    def get_axis_list(self, axis_name: str, index: int) -> list[int]:
        """The ranks at one position on an axis."""
        return [r for r, at in enumerate(self._coordinates) if getattr(at, axis_name) == index]

    def get_fused_ranks(self, fused_axis: Sequence[str]) -> list[list[int]]:
        """The sets of ranks that differ only along these axes."""
        sets = collections.defaultdict(list)
        for rank, at in enumerate(self._coordinates):
            sets[at._replace(**dict.fromkeys(fused_axis, 0))].append(rank)
        return list(sets.values())

    def get_comm_list(self, axis_name: str) -> list[list[int]]:
        """The sets of ranks that differ only along this axis."""
        return self.get_fused_ranks([axis_name])

    def get_rank_from_stage(self, global_rank: int, **kwargs: int) -> int:
        """The rank that differs from this one by having these positions."""
        return self._coordinates.index(self.get_coord(global_rank)._replace(**kwargs))


class HybridCommunicateGroup:
    """This rank's group along each axis. Only the axis "data" may have several ranks."""

    def __init__(self, topology: CommunicateTopology, hybrid_configs: object = None) -> None:
        self.nranks, self.global_rank = get_world_size(), get_rank()
        if topology.world_size() != self.nranks:
            raise ValueError(f"fleet: a grid of {topology.world_size()} is not {self.nranks} ranks")
        if topology.get_dim("data") != self.nranks:
            sizes = dict(zip(topology._parallel_names, topology._dims, strict=True))
            raise NotImplementedError(f"fleet: only data parallelism is implemented, got {sizes}")
        self._topo = topology
        self._dp_degree = self.nranks
        self._mp_degree = self._pp_degree = self._sharding_degree = self._sep_degree = 1
        self.stage_id, self.is_first_stage, self.is_last_stage = 0, True, True
        self._dp_comm_group = self._alone = all_ranks()
        if self.nranks > 1:  # Every rank takes part in making every group.
            self._alone = [new_group([rank]) for rank in range(self.nranks)][self.global_rank]
        global _HYBRID_PARALLEL_GROUP
        _HYBRID_PARALLEL_GROUP = self

    def topology(self) -> CommunicateTopology:
        """The grid."""
        return self._topo

    def get_global_rank(self) -> int:
        """This process's rank in the job."""
        return self.global_rank

    def get_data_parallel_group(self) -> Group:
        """All ranks."""
        return self._dp_comm_group

    def get_data_parallel_world_size(self) -> int:
        """How many ranks there are."""
        return self._dp_degree

    def get_rank_from_stage(self, stage_id: int, **kwargs: int) -> int:
        """The rank in this one's pipeline that runs a stage."""
        return self._topo.get_rank_from_stage(self.global_rank, pipe=stage_id, **kwargs)

    def _own_group(self) -> Group:
        """The group of this rank alone."""
        return self._alone

    def _one(self) -> int:
        """1, the length of this axis."""
        return 1

    def _first(self) -> int:
        """0, the first position."""
        return 0

    get_data_parallel_rank = get_global_rank
    get_data_parallel_group_src_rank = _first
    get_model_parallel_group = get_pipe_parallel_group = _own_group
    get_sharding_parallel_group = get_sep_parallel_group = _own_group
    get_model_parallel_world_size = get_pipe_parallel_world_size = _one
    get_sharding_parallel_world_size = get_sep_parallel_world_size = _one
    get_model_parallel_rank = get_stage_id = _first
    get_sharding_parallel_rank = get_sep_parallel_rank = _first
    get_model_parallel_group_src_rank = get_sharding_parallel_group_src_rank = get_global_rank


def model_parallel_group(group: Group | None) -> Group | None:
    """``group``, or by default that of ``fleet.init``. None stands for all ranks."""
    if group is None and _HYBRID_PARALLEL_GROUP is not None:
        return _HYBRID_PARALLEL_GROUP.get_model_parallel_group()
    return group
