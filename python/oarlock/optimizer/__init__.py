"""Algorithms that update parameters from their gradients."""

from oarlock.optimizer import lr
from oarlock.optimizer.adadelta import Adadelta
from oarlock.optimizer.adagrad import Adagrad
from oarlock.optimizer.adam import Adam
from oarlock.optimizer.adamax import Adamax
from oarlock.optimizer.adamw import AdamW
from oarlock.optimizer.lamb import Lamb
from oarlock.optimizer.lbfgs import LBFGS
from oarlock.optimizer.momentum import Momentum
from oarlock.optimizer.optimizer import Optimizer
from oarlock.optimizer.rmsprop import RMSProp
from oarlock.optimizer.sgd import SGD

__all__ = [
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "Optimizer",
    "RMSProp",
    "lr",
]
