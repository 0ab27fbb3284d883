"""The collectives, with a choice of stream.

On a device they run on their group's own stream, or with ``use_calc_stream`` on the current one.
Results are written in place, outside the graph. ``src`` and ``dst`` are ranks in the job. Where
there is one block for each rank, give a list, or one tensor that stacks or concatenates them.
"""

from oarlock.distributed.communication.stream.all_gather import all_gather
from oarlock.distributed.communication.stream.all_reduce import all_reduce
from oarlock.distributed.communication.stream.all_to_all import alltoall, alltoall_single
from oarlock.distributed.communication.stream.broadcast import broadcast
from oarlock.distributed.communication.stream.recv import recv
from oarlock.distributed.communication.stream.reduce import reduce
from oarlock.distributed.communication.stream.reduce_scatter import reduce_scatter
from oarlock.distributed.communication.stream.scatter import scatter
from oarlock.distributed.communication.stream.send import send
