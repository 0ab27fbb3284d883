"""Scores of predictions, gathered over batches."""

from oarlock.metric._accuracy import Accuracy, accuracy
from oarlock.metric._base import Metric
from oarlock.metric._binary import Auc, Precision, Recall

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]
