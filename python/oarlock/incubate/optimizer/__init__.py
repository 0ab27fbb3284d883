"""Optimizers that work on top of others, and an older path to L-BFGS."""

from oarlock.incubate.optimizer import functional
from oarlock.incubate.optimizer.lookahead import LookAhead
from oarlock.incubate.optimizer.modelaverage import ModelAverage
from oarlock.optimizer.lbfgs import LBFGS

__all__ = ["LBFGS", "LookAhead", "ModelAverage"]
