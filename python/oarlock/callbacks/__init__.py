"""Code that ``Model`` runs at fixed points of training, evaluation and prediction."""

from oarlock.callbacks._base import Callback
from oarlock.callbacks._progress import ProgBarLogger
from oarlock.callbacks._training import EarlyStopping, LRScheduler, ModelCheckpoint

__all__ = ["Callback", "EarlyStopping", "LRScheduler", "ModelCheckpoint", "ProgBarLogger"]
