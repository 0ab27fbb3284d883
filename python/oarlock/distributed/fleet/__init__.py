"""Where Paddle keeps ``recompute``."""

from oarlock.distributed.fleet import utils
from oarlock.distributed.fleet.utils import recompute
