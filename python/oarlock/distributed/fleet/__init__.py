"""Where Paddle keeps ``recompute`` and the model-parallel layers."""

from oarlock.distributed.fleet import meta_parallel, utils
from oarlock.distributed.fleet.utils import recompute
