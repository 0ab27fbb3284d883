"""Metrics of two classes, where label 1 is the positive one."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock.metric._base import Metric, host_values


def _labels_for(scores: np.ndarray, labels: Any) -> np.ndarray:
    values = host_values("labels", labels).ravel()
    if len(values) != len(scores):
        raise ValueError(f"there are {len(scores)} predictions for {len(values)} labels")
    return values


def _decisions(preds: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    scores = host_values("preds", preds).ravel()
    return scores, _labels_for(scores, labels) == 1


class Precision(Metric):
    """The share of positive samples among those with a probability of 0.5 or more."""

    def __init__(self, name: str = "precision", *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        Precision.reset(self)  # A subclass's may need attributes that it has yet to set.

    def update(self, preds: Any, labels: Any) -> None:
        """Takes in one probability and one label for each sample."""
        scores, positive = _decisions(preds, labels)
        chosen = np.floor(scores + 0.5) == 1
        self.tp += int((chosen & positive).sum())
        self.fp += int((chosen & ~positive).sum())

    def reset(self) -> None:
        """Forgets all batches."""
        self.tp: int = 0
        self.fp: int = 0

    def accumulate(self) -> float:
        """The precision so far."""
        return self.tp / max(self.tp + self.fp, 1)

    def name(self) -> str:
        """The name in logs."""
        return self._name


class Recall(Metric):
    """The share of the positive samples that get a probability above 0.5."""

    def __init__(self, name: str = "recall", *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        Recall.reset(self)

    def update(self, preds: Any, labels: Any) -> None:
        """Takes in one probability and one label for each sample."""
        scores, positive = _decisions(preds, labels)
        chosen = np.rint(scores) == 1
        self.tp += int((chosen & positive).sum())
        self.fn += int((~chosen & positive).sum())

    def reset(self) -> None:
        """Forgets all batches."""
        self.tp: int = 0
        self.fn: int = 0

    def accumulate(self) -> float:
        """The recall so far."""
        return self.tp / max(self.tp + self.fn, 1)

    def name(self) -> str:
        """The name in logs."""
        return self._name


def _trapezoid_area(x1: Any, x2: Any, y1: Any, y2: Any) -> Any:
    """The area under the line between two points of the curve."""
    return (y1 + y2) / 2 * abs(x2 - x1)


class Auc(Metric):
    """The area under the ROC curve, with probabilities rounded down to ``num_thresholds`` steps."""

    trapezoid_area = staticmethod(_trapezoid_area)

    def __init__(
        self,
        curve: str = "ROC",
        num_thresholds: int = 4095,
        name: str = "auc",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if curve != "ROC":
            raise NotImplementedError(f"Auc: only curve='ROC' is supported, got {quote(curve)}")
        self._num_thresholds = num_thresholds
        self._name = name
        Auc.reset(self)

    def update(self, preds: Any, labels: Any) -> None:
        """Takes in the probabilities of both classes, and the label, of each sample."""
        table = host_values("preds", preds)
        if table.ndim != 2 or table.shape[1] < 2:
            raise ValueError(f"Auc: preds must be [samples, 2], got {list(table.shape)}")
        steps = np.trunc(table[:, 1] * self._num_thresholds)
        positive = _labels_for(steps, labels) != 0
        if not ((steps >= 0) & (steps <= self._num_thresholds)).all():
            raise AssertionError("Auc: preds must be probabilities, from 0 to 1")
        for counts, chosen in ((self._stat_pos, positive), (self._stat_neg, ~positive)):
            counts += np.bincount(steps[chosen].astype(np.int64), minlength=len(counts))

    def reset(self) -> None:
        """Forgets all batches."""
        self._stat_pos: np.ndarray = np.zeros(self._num_thresholds + 1)
        self._stat_neg: np.ndarray = np.zeros(self._num_thresholds + 1)

    def accumulate(self) -> float:
        """The chance that a positive sample outranks a negative one; 0 until both were seen."""
        pairs = self._stat_pos.sum() * self._stat_neg.sum()
        x, y = (
            np.cumsum(np.append(0, counts[::-1])) for counts in (self._stat_neg, self._stat_pos)
        )
        corners = x[1:], x[:-1], y[1:], y[:-1]
        if self.trapezoid_area is _trapezoid_area:
            area = np.sum(_trapezoid_area(*corners))
        else:  # An override may take only numbers.
            area = sum(map(self.trapezoid_area, *corners))
        return area / pairs if pairs else 0.0

    def name(self) -> str:
        """The name in logs."""
        return self._name
