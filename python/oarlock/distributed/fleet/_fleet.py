"""The object behind the functions of ``fleet``."""

from __future__ import annotations

from typing import TypeVar

from oarlock import _C
from oarlock.distributed.communication.group import barrier, get_rank, get_world_size
from oarlock.distributed.fleet.base.distributed_strategy import (
    DEGREES,
    SWITCHES,
    DistributedStrategy,
)
from oarlock.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup
from oarlock.distributed.parallel import DataParallel
from oarlock.nn.layer.layers import Layer

_Wrapped = TypeVar("_Wrapped")


def _check_supported(strategy: DistributedStrategy) -> None:
    degrees = strategy.hybrid_configs
    asked = [name for name in SWITCHES if getattr(strategy, name)]
    asked += [f"{axis}_degree" for axis in DEGREES if degrees[f"{axis}_degree"] > 1]
    if asked:
        raise NotImplementedError(
            f"fleet: only data parallelism is implemented, but the strategy sets {', '.join(asked)}"
        )


class Fleet:
    """Sets up data-parallel training. It refuses a strategy that asks for any other kind."""

    # Programs ask whether this exists, to learn whether `init` has run.
    _hcg: HybridCommunicateGroup

    def init(
        self,
        role_maker: None = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: int | str = "INFO",
    ) -> Fleet:
        """Joins the other ranks. There are no parameter servers, so several must be collective."""
        ranks = get_world_size()
        if role_maker is not None or (ranks > 1 and not is_collective):
            raise NotImplementedError("fleet.init: needs is_collective=True, and no role_maker")
        strategy = DistributedStrategy() if strategy is None else strategy
        _check_supported(strategy)
        degree = strategy.hybrid_configs["dp_degree"]
        topology = CommunicateTopology(dims=[ranks if degree <= 1 else degree, 1, 1, 1, 1, 1])
        self._hcg = HybridCommunicateGroup(topology)
        self._user_defined_strategy = strategy
        return self

    def get_hybrid_communicate_group(self) -> HybridCommunicateGroup:
        """This rank's groups. As in Paddle, it is an ``AttributeError`` before ``init``."""
        if not hasattr(self, "_hcg"):
            raise AttributeError("fleet: call fleet.init first")
        return self._hcg

    def get_hybrid_parallel_topology(self) -> CommunicateTopology:
        """The grid of ranks."""
        return self.get_hybrid_communicate_group().topology()

    def distributed_model(self, model: Layer) -> Layer:
        """``model`` in a ``DataParallel``, or as it is if there is one rank."""
        if self.get_hybrid_communicate_group().nranks == 1:
            return model
        strategy = self._user_defined_strategy
        _check_supported(strategy)
        sizes = strategy.fuse_grad_size_in_MB, strategy.last_comm_group_size_MB
        return DataParallel(model, None, *sizes, strategy.find_unused_parameters)

    def distributed_optimizer(
        self, optimizer: _Wrapped, strategy: DistributedStrategy | None = None
    ) -> _Wrapped:
        """``optimizer`` itself, since every rank has the same gradients."""
        self.get_hybrid_communicate_group()
        if strategy is not None:
            _check_supported(strategy)
            self._user_defined_strategy = strategy
        return optimizer

    def distributed_scaler(self, scaler: _Wrapped) -> _Wrapped:
        """``scaler`` itself, since every rank has the same gradients."""
        self.get_hybrid_communicate_group()
        return scaler

    def worker_index(self) -> int:
        """This process's rank."""
        return get_rank()

    def worker_num(self) -> int:
        """How many ranks there are."""
        return get_world_size()

    def local_rank(self) -> int:
        """This process's position on its host."""
        return _C.get_local_rank()

    def is_first_worker(self) -> bool:
        """Whether this is rank 0."""
        return get_rank() == 0

    def barrier_worker(self) -> None:
        """Returns once every rank has called it."""
        barrier()
