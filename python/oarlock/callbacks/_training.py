"""Callbacks that save a model, move its learning rate, or stop its training."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import oarlock
from oarlock.callbacks._base import Callback, Logs
from oarlock.optimizer import lr


class ModelCheckpoint(Callback):
    """Saves to ``save_dir/<epoch>`` every ``save_freq`` epochs, and last to ``save_dir/final``."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        if save_freq < 1 and save_dir:
            raise ValueError(f"save_freq must be at least 1, got {save_freq}")
        self.save_freq = save_freq
        self.save_dir = save_dir

    def _is_save(self) -> bool:
        return bool(self.model and self.save_dir) and not oarlock.hapi._job.is_follower()

    def _save(self, name: str) -> None:
        path = os.path.join(self.save_dir or "", name)
        print(f"save checkpoint at {os.path.abspath(path)}")
        self.model.save(path)

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        self.epoch = epoch

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self._is_save() and epoch % self.save_freq == 0:
            self._save(str(epoch))

    def on_train_end(self, logs: Logs = None) -> None:
        if self._is_save():
            self._save("final")


class LRScheduler(Callback):
    """Steps the optimizer's scheduler, if it has one, after each batch or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise ValueError("LRScheduler: by_step and by_epoch exclude each other")
        self.by_step = by_step
        self.by_epoch = by_epoch

    def _step(self) -> None:
        rate = getattr(self.model._optimizer, "_learning_rate", None)
        if isinstance(rate, lr.LRScheduler):
            rate.step()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.by_epoch:
            self._step()

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        if self.by_step:
            self._step()


class EarlyStopping(Callback):
    """Stops training after ``patience`` evaluations in which ``monitor`` did not improve.

    ``mode`` is "min", "max", or "auto", which maximises names with "acc" in them. With ``fit``'s
    ``save_dir``, the best model so far is saved there as ``best_model``.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            warnings.warn(f"EarlyStopping: unknown mode {mode!r}; using 'auto'", stacklevel=2)
        maximises = mode == "max" or (mode != "min" and "acc" in monitor)
        self.monitor_op: Callable[[Any, Any], Any] = np.greater if maximises else np.less
        self.monitor = monitor
        self.patience = patience
        self.verbose = verbose
        self.min_delta = abs(min_delta) if maximises else -abs(min_delta)
        self.baseline = baseline
        self.save_best_model = save_best_model
        self.save_dir: str | None = None
        self._restart()

    def _restart(self) -> None:
        self.wait_epoch = self.stopped_epoch = 0
        worst = np.inf if self.monitor_op is np.less else -np.inf
        self.best_value = worst if self.baseline is None else self.baseline

    def on_train_begin(self, logs: Logs = None) -> None:
        self._restart()

    def on_eval_end(self, logs: Logs = None) -> None:
        if logs is None or self.monitor not in logs:
            warnings.warn(f"EarlyStopping: the logs have no {self.monitor!r}", stacklevel=2)
            return
        value = np.ravel(logs[self.monitor])[0]
        saves = self.save_best_model and self.save_dir
        best_path = os.path.join(self.save_dir or "", "best_model")
        self.stopped_epoch += 1
        self.wait_epoch += 1
        if self.monitor_op(value - self.min_delta, self.best_value):
            self.best_value, self.wait_epoch = value, 0
            if saves:
                self.model.save(best_path)
        if self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose:
                print(f"Epoch {self.stopped_epoch}: Early stopping.")
                if saves and self.best_value != self.baseline:
                    print(f"The best checkpoint is {os.path.abspath(best_path)}")
