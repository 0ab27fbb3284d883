"""The base class of metrics."""

from __future__ import annotations

import abc
from typing import Any

import numpy as np

import oarlock
from oarlock._C import Tensor
from oarlock._conversion import is_pandas


def host_values(name: str, value: object) -> np.ndarray:
    """The numbers of a tensor or an array."""
    if isinstance(value, Tensor):
        return (value.astype("float32") if value.dtype == oarlock.bfloat16 else value).numpy()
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
