"""Algorithms that update parameters from their gradients."""

from oarlock.optimizer import lr
from oarlock.optimizer._algorithms import SGD, Adam, AdamW, Momentum
from oarlock.optimizer._base import Optimizer

__all__ = ["SGD", "Adam", "AdamW", "Momentum", "Optimizer", "lr"]
