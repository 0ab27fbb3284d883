"""Algorithms that update parameters from their gradients."""

from oarlock.optimizer import lr
from oarlock.optimizer._adaptive import Adadelta, Adagrad, Adamax, Lamb, RMSProp
from oarlock.optimizer._algorithms import SGD, Adam, AdamW, Momentum
from oarlock.optimizer._base import Optimizer
from oarlock.optimizer._lbfgs import LBFGS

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
