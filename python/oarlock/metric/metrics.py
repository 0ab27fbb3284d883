"""Scores of predictions, gathered over batches."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._dtypes import bfloat16
from oarlock.tensor._conversion import is_pandas


def host_values(name: str, value: object) -> np.ndarray:
    """The numbers of a tensor or an array."""
    if isinstance(value, Tensor):
        return (value.astype("float32") if value.dtype == bfloat16 else value).numpy()
    if is_pandas(value):
        return np.asarray(value)
    if not isinstance(value, np.ndarray):
        raise ValueError(f"{name} must be a Tensor or an array, got {type(value).__name__}")
    return value


class Metric(abc.ABC):
    """A score over many batches. ``Model`` calls ``update(*compute(*outputs, *labels))``."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forgets all batches."""

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Takes in one batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The score of the batches so far, or a list of scores."""

    @abc.abstractmethod
    def name(self) -> Any:
        """The name of the score, or a list of names."""

    def compute(self, *args: Any) -> Any:
        """Turns output and label tensors into the arguments of ``update``; by default as is."""
        return args


def _hits(scores: Tensor, label: Tensor, k: int) -> Tensor:
    """Along a last axis of ``k``: whether the class in that place of the ranking is the label.

    The label's place is the number of classes that beat it, so nothing is sorted. NaN beats
    every number, and of equal scores the first wins.
    """
    classes = scores.shape[-1] if scores.ndim else 0
    if not 1 <= k <= classes:
        raise ValueError(f"accuracy: k must be from 1 to the {classes} classes, got {k}")
    if label.shape not in (scores.shape[:-1], [*scores.shape[:-1], 1]):
        shapes = f"{list(label.shape)} do not fit scores of shape {list(scores.shape)}"
        raise ValueError(f"accuracy: labels of shape {shapes}")
    label = label.astype("int64")
    label = label if label.ndim == scores.ndim else label.unsqueeze(-1)
    known = label.clip(0, classes - 1)
    own = _C.take_along_axis(scores, known, -1)
    is_nan, own_is_nan = scores.isnan(), own.isnan()
    tied = (scores == own) | (is_nan & own_is_nan)
    ahead = (scores > own) | (is_nan & ~own_is_nan) | (tied & (_C.arange(classes) < known))
    return (ahead.astype("int64").sum(-1, keepdim=True) == _C.arange(k)) & (known == label)


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of the rows of ``input`` whose ``label`` is among their ``k`` highest scores.

    ``correct`` and ``total``, if given, are filled with the two counts.
    """
    if input.ndim != 2:
        raise ValueError(f"accuracy: input must be [samples, classes], got {list(input.shape)}")
    count = _hits(input, label, k).astype("int64").sum()
    if correct is not None:
        correct[...] = count.astype(correct.dtype)
    if total is not None:
        total[...] = input.shape[0]
    return count.astype("float32") / max(input.shape[0], 1)


class Accuracy(Metric):
    """Top-k accuracy, for each k of ``topk``."""

    total: list[float]
    count: list[int]

    def __init__(
        self, topk: Sequence[int] = (1,), name: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.topk = topk
        self.maxk = max(topk)
        self._init_name(name)
        self.reset()

    def _init_name(self, name: str | None) -> None:
        stem = name or "acc"
        self._name = [stem] if self.maxk == 1 else [f"{stem}_top{k}" for k in self.topk]

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """Ones where a place of the ranking holds the label, which is an index or one-hot."""
        if label.ndim == pred.ndim and label.shape[-1] != 1:
            label = label.argmax(-1)
        return _hits(pred, label, self.maxk).astype("float32")

    def update(self, correct: Any, *args: Any) -> Any:
        """Takes in a result of ``compute``, and returns that batch's accuracy."""
        hits = host_values("correct", correct)
        samples = int(np.prod(hits.shape[:-1]))
        found = [hits[..., :k].sum(dtype=np.float64) for k in self.topk]
        self.total = [before + now for before, now in zip(self.total, found, strict=True)]
        self.count = [before + samples for before in self.count]
        return _one_or_list([now / max(samples, 1) for now in found])

    def reset(self) -> None:
        """Forgets all batches."""
        self.total = [0.0] * len(self.topk)
        self.count = [0] * len(self.topk)

    def accumulate(self) -> Any:
        """The accuracy so far, or a list if there are several k."""
        pairs = zip(self.total, self.count, strict=True)
        return _one_or_list([total / max(count, 1) for total, count in pairs])

    def name(self) -> list[str]:
        """One name for each k."""
        return self._name


def _one_or_list(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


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
        Precision.reset(self)  # An override may need attributes that are not set yet.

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
