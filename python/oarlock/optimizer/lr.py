"""Learning rates that change during training."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

from oarlock._C import Tensor, note_effect

__all__ = ["LRScheduler"]


class LRScheduler:
    """The base of schedules. Give one to an optimizer as ``learning_rate``, and call its ``step``.

    A subclass defines ``get_lr`` from ``base_lr`` and ``last_epoch``. It sets its own attributes
    before calling this constructor, which computes the first rate.
    """

    base_lr: float
    last_lr: float
    last_epoch: int
    verbose: bool

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not isinstance(learning_rate, numbers.Real):
            raise TypeError(f"LRScheduler: learning_rate must be a number, got {learning_rate!r}")
        if learning_rate < 0:
            raise ValueError(f"LRScheduler: learning_rate must not be negative: {learning_rate}")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch = last_epoch
        self.verbose = verbose
        self.step()

    def __call__(self) -> float:
        """The current rate."""
        note_effect("it read a learning rate")
        return self.last_lr

    def get_lr(self) -> float:
        """Computes the rate of epoch ``last_epoch``."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Moves on to the next epoch, or to the given one."""
        note_effect("it stepped a learning rate scheduler")
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.last_lr = self.get_lr()
        if self.verbose:
            name = type(self).__name__
            print(f"Epoch {self.last_epoch}: {name} set learning rate to {self.last_lr}.")

    def state_keys(self) -> None:
        """Sets ``keys`` to the attributes that a checkpoint holds. A subclass may list more."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """What is needed to resume the schedule."""
        self.state_keys()
        state = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {key: float(x) if isinstance(x, Tensor) else x for key, x in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from the result of ``state_dict``."""
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise RuntimeError(f"{type(self).__name__}: the state lacks {missing}")
        vars(self).update({key: state_dict[key] for key in self.keys})
