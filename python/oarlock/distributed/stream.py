"""``communication.stream``, under its shorter name."""

from oarlock.distributed.communication.reduce import ReduceOp as ReduceOp
from oarlock.distributed.communication.stream import all_gather as all_gather
from oarlock.distributed.communication.stream import all_reduce as all_reduce
from oarlock.distributed.communication.stream import alltoall as alltoall
from oarlock.distributed.communication.stream import alltoall_single as alltoall_single
from oarlock.distributed.communication.stream import broadcast as broadcast
from oarlock.distributed.communication.stream import recv as recv
from oarlock.distributed.communication.stream import reduce as reduce
from oarlock.distributed.communication.stream import reduce_scatter as reduce_scatter
from oarlock.distributed.communication.stream import scatter as scatter
from oarlock.distributed.communication.stream import send as send
