"""Training across processes, on MPI and NCCL. ``docs/distributed.md`` is the guide."""

from oarlock.distributed import differentiable, fleet, stream
from oarlock.distributed._collectives import (
    all_gather,
    all_reduce,
    alltoall,
    alltoall_single,
    barrier,
    broadcast,
    irecv,
    isend,
    recv,
    reduce,
    reduce_scatter,
    scatter,
    send,
)
from oarlock.distributed._data_parallel import DataParallel
from oarlock.distributed._group import (
    Group,
    ParallelEnv,
    destroy_process_group,
    get_group,
    get_rank,
    get_world_size,
    init_parallel_env,
    is_available,
    is_initialized,
    new_group,
)
from oarlock.distributed._objects import all_gather_object, broadcast_object_list
from oarlock.distributed._spawn import spawn
from oarlock.distributed._task import Task, wait
from oarlock.distributed.stream import ReduceOp
