"""Where Paddle keeps ``recompute``."""

from oarlock.autograd import recompute as recompute
