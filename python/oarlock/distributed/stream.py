"""``communication.stream``, under its shorter name."""

from oarlock.distributed.communication.reduce import ReduceOp
from oarlock.distributed.communication.stream import (
    all_gather,
    all_reduce,
    alltoall,
    alltoall_single,
    broadcast,
    recv,
    reduce,
    reduce_scatter,
    scatter,
    send,
)

__all__ = [
    "ReduceOp",
    "all_gather",
    "all_reduce",
    "alltoall",
    "alltoall_single",
    "broadcast",
    "recv",
    "reduce",
    "reduce_scatter",
    "scatter",
    "send",
]
