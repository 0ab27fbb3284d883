"""Where Paddle defines ``recompute``."""

from oarlock.distributed.fleet.recompute.recompute import recompute
