"""What Paddle keeps under this name."""

from oarlock.incubate import autograd, autotune
