"""Training across processes, on MPI and NCCL. ``docs/distributed.md`` is the guide."""

from oarlock.distributed import differentiable, fleet, stream
from oarlock.distributed.collective import is_available, new_group
from oarlock.distributed.communication._launch import ReduceOp
from oarlock.distributed.communication._task import Task
from oarlock.distributed.communication.all_gather import all_gather, all_gather_object
from oarlock.distributed.communication.all_reduce import all_reduce
from oarlock.distributed.communication.all_to_all import alltoall, alltoall_single
from oarlock.distributed.communication.broadcast import broadcast, broadcast_object_list
from oarlock.distributed.communication.group import (
    Group,
    barrier,
    destroy_process_group,
    get_group,
    get_rank,
    get_world_size,
    is_initialized,
    wait,
)
from oarlock.distributed.communication.recv import irecv, recv
from oarlock.distributed.communication.reduce import reduce
from oarlock.distributed.communication.reduce_scatter import reduce_scatter
from oarlock.distributed.communication.scatter import scatter
from oarlock.distributed.communication.send import isend, send
from oarlock.distributed.parallel import DataParallel, ParallelEnv, init_parallel_env
from oarlock.distributed.spawn import spawn
