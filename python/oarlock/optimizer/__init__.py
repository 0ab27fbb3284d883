"""Algorithms that update parameters from their gradients."""

from oarlock.optimizer import lr
from oarlock.optimizer.adadelta import Adadelta
from oarlock.optimizer.adagrad import Adagrad
from oarlock.optimizer.adam import Adam
from oarlock.optimizer.adamax import Adamax
from oarlock.optimizer.adamw import AdamW
from oarlock.optimizer.asgd import ASGD
from oarlock.optimizer.lamb import Lamb
from oarlock.optimizer.lbfgs import LBFGS
from oarlock.optimizer.momentum import Momentum
from oarlock.optimizer.nadam import NAdam
from oarlock.optimizer.optimizer import Optimizer
from oarlock.optimizer.radam import RAdam
from oarlock.optimizer.rmsprop import RMSProp
from oarlock.optimizer.rprop import Rprop
from oarlock.optimizer.sgd import SGD

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
    "lr",
]
