"""Paddle's front end to data parallelism, with ``recompute`` and the model-parallel layers."""

from oarlock.distributed.fleet import base, layers, meta_parallel, utils
from oarlock.distributed.fleet._fleet import Fleet
from oarlock.distributed.fleet.base.distributed_strategy import DistributedStrategy
from oarlock.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup
from oarlock.distributed.fleet.recompute.recompute import recompute

fleet = Fleet()
init = fleet.init
get_hybrid_communicate_group = fleet.get_hybrid_communicate_group
distributed_model = fleet.distributed_model
distributed_optimizer = fleet.distributed_optimizer
distributed_scaler = fleet.distributed_scaler
worker_index = rank = fleet.worker_index
worker_num = nranks = world_size = fleet.worker_num
local_rank = fleet.local_rank
is_first_worker = fleet.is_first_worker
barrier_worker = fleet.barrier_worker
