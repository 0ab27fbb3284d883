"""How often the right class is among the best k."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import oarlock
from oarlock._C import Tensor
from oarlock.metric._base import Metric, host_values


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
    own = oarlock.take_along_axis(scores, known, -1)
    is_nan, own_is_nan = scores.isnan(), own.isnan()
    tied = (scores == own) | (is_nan & own_is_nan)
    ahead = (scores > own) | (is_nan & ~own_is_nan) | (tied & (oarlock.arange(classes) < known))
    return (ahead.astype("int64").sum(-1, keepdim=True) == oarlock.arange(k)) & (known == label)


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
