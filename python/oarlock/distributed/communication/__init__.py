"""The collectives."""

from oarlock.distributed.communication import stream
from oarlock.distributed.communication.all_gather import all_gather, all_gather_object
from oarlock.distributed.communication.all_reduce import all_reduce
from oarlock.distributed.communication.all_to_all import alltoall, alltoall_single
from oarlock.distributed.communication.broadcast import broadcast, broadcast_object_list
from oarlock.distributed.communication.group import (
    barrier,
    destroy_process_group,
    get_group,
    is_initialized,
    wait,
)
from oarlock.distributed.communication.recv import irecv, recv
from oarlock.distributed.communication.reduce import ReduceOp, reduce
from oarlock.distributed.communication.reduce_scatter import reduce_scatter
from oarlock.distributed.communication.scatter import scatter
from oarlock.distributed.communication.send import isend, send
