"""Where Paddle keeps ``recompute``."""

from oarlock.autograd import recompute as recompute
from oarlock.distributed.fleet.utils import hybrid_parallel_util
