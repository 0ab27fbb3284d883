"""Code that ``Model`` runs at fixed points of training, evaluation and prediction."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.hapi._distributed import is_follower
from oarlock.hapi.progressbar import ProgressBar
from oarlock.optimizer import lr
from oarlock.utils.lazy_import import try_import

__all__ = [
    "Callback",
    "EarlyStopping",
    "LRScheduler",
    "ModelCheckpoint",
    "ProgBarLogger",
    "ReduceLROnPlateau",
    "VisualDL",
]

Logs = dict[str, Any] | None


class Callback:
    """A subclass overrides the events that it wants.

    ``logs`` holds the last batch's ``loss``, ``step`` and ``batch_size``, and the metrics so far.
    Setting ``self.model.stop_training`` ends training after the epoch.
    """

    def __init__(self) -> None:
        self.model: Any = None
        self.params: dict[str, Any] = {}

    def set_params(self, params: dict[str, Any]) -> None:
        """Receives the run's ``epochs``, ``steps``, ``verbose`` and names of ``metrics``."""
        self.params = params

    def set_model(self, model: Any) -> None:
        """Receives the ``Model``."""
        self.model = model

    def on_train_begin(self, logs: Logs = None) -> None:
        """Before training."""

    def on_train_end(self, logs: Logs = None) -> None:
        """After training."""

    def on_eval_begin(self, logs: Logs = None) -> None:
        """Before an evaluation."""

    def on_eval_end(self, logs: Logs = None) -> None:
        """After an evaluation."""

    def on_predict_begin(self, logs: Logs = None) -> None:
        """Before prediction."""

    def on_predict_end(self, logs: Logs = None) -> None:
        """After prediction."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Before an epoch of training."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After an epoch of training."""

    def on_train_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before a batch of training."""

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        """After a batch of training."""

    def on_eval_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before a batch of evaluation."""

    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None:
        """After a batch of evaluation."""

    def on_predict_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before a batch of prediction."""

    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None:
        """After a batch of prediction."""


class ProgBarLogger(Callback):
    """Prints the loss and the metrics every ``log_freq`` steps.

    ``verbose`` is 0 for nothing, 1 for a bar, and 2 for plain lines. ``train_step``, ``eval_step``
    and ``test_step`` count the batches of a pass.
    """

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        if log_freq < 1 and verbose:
            raise ValueError(f"log_freq must be at least 1, got {log_freq}")
        self.log_freq = log_freq
        self.verbose = verbose
        self.epochs: int | None = None
        self.steps: int | None = None
        self.train_step = self.eval_step = self.test_step = 0
        self._passes: dict[str, ProgressBar] = {}

    def _is_print(self) -> bool:
        return bool(self.verbose)

    def _updates(self, logs: Logs, mode: str) -> None:
        self._passes[mode].show(getattr(self, f"{mode}_step"), logs or {}, self.verbose == 1)

    def _say(self, text: str) -> None:
        if self._is_print():
            print(text)

    def _begin(self, mode: str, heading: str, plan: Logs) -> int | None:
        self._say(heading)
        progress = ProgressBar((plan or {}).get("steps"), (plan or {}).get("metrics", []))
        self._passes[mode] = progress
        setattr(self, f"{mode}_step", 0)
        setattr(self, f"{mode}_metrics", progress.names)
        return progress.total

    def _advance(self, mode: str, logs: Logs) -> int:
        """Returns the batch's size."""
        setattr(self, f"{mode}_step", steps := getattr(self, f"{mode}_step") + 1)
        if self._is_print() and steps % self.log_freq == 0:
            self._updates(logs, mode)
        size: int = (logs or {}).get("batch_size", 1)
        return size

    def _end(self, mode: str, logs: Logs) -> None:
        if self._is_print() and getattr(self, f"{mode}_step") % self.log_freq:
            self._updates(logs, mode)
        if self._passes[mode].is_line_open:
            print()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.epochs = self.params.get("epochs")
        self._say("The loss is that of the last step; metrics cover the epoch so far.")

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        self.epoch = epoch
        heading = f"Epoch {(epoch or 0) + 1}/{self.epochs or self.params['epochs']}"
        self.steps = self._begin("train", heading, self.params)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._advance("train", logs)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._end("train", logs)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self.eval_steps, self.evaled_samples = self._begin("eval", "Eval begin...", logs), 0

    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None:
        self.evaled_samples += self._advance("eval", logs)

    def on_eval_end(self, logs: Logs = None) -> None:
        self._end("eval", logs)
        self._say(f"Eval samples: {self.evaled_samples}")

    def on_predict_begin(self, logs: Logs = None) -> None:
        self.test_steps, self.tested_samples = self._begin("test", "Predict begin...", logs), 0

    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None:
        self.tested_samples += self._advance("test", logs)

    def on_predict_end(self, logs: Logs = None) -> None:
        self._end("test", logs)
        self._say(f"Predict samples: {self.tested_samples}")


class ModelCheckpoint(Callback):
    """Saves to ``save_dir/<epoch>`` every ``save_freq`` epochs, and last to ``save_dir/final``."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        if save_freq < 1 and save_dir:
            raise ValueError(f"save_freq must be at least 1, got {save_freq}")
        self.save_freq = save_freq
        self.save_dir = save_dir

    def _is_save(self) -> bool:
        return bool(self.model and self.save_dir) and not is_follower()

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


def _maximises(caller: str, monitor: str, mode: str) -> bool:
    if mode not in ("auto", "min", "max"):
        warnings.warn(f"{caller}: unknown mode {mode!r}; using 'auto'", stacklevel=3)
    return mode == "max" or (mode != "min" and "acc" in monitor)


def _monitored(caller: str, monitor: str, logs: Logs) -> Any:
    if logs is None or monitor not in logs:
        warnings.warn(f"{caller}: the logs have no {monitor!r}", stacklevel=3)
        return None
    return np.ravel(logs[monitor])[0]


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
        maximises = _maximises("EarlyStopping", monitor, mode)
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
        if (value := _monitored("EarlyStopping", self.monitor, logs)) is None:
            return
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


class ReduceLROnPlateau(Callback):
    """Multiplies the learning rate by ``factor`` after ``patience`` evaluations without progress.

    ``monitor`` and ``mode`` are as in ``EarlyStopping``. After a change, ``cooldown`` evaluations
    do not count. The optimizer's rate must be a number, not a scheduler.
    """

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__()
        if factor >= 1:
            raise ValueError(f"ReduceLROnPlateau: factor must be below 1, got {factor}")
        self._sign = 1 if _maximises("ReduceLROnPlateau", monitor, mode) else -1
        self.monitor = monitor
        self.factor = factor
        self.patience = patience
        self.verbose = verbose
        self.mode = mode
        self.min_delta = min_delta
        self.cooldown = cooldown
        self.min_lr = min_lr
        self.epoch = 0
        self._reset()

    def _reset(self) -> None:
        self.best = -self._sign * np.inf
        self.wait = self.cooldown_counter = 0

    def in_cooldown(self) -> bool:
        """Whether the last change of the rate is too recent for another."""
        return self.cooldown_counter > 0

    def on_train_begin(self, logs: Logs = None) -> None:
        self._reset()

    def on_eval_end(self, logs: Logs = None) -> None:
        if (value := _monitored("ReduceLROnPlateau", self.monitor, logs)) is None:
            return
        optimizer = self.model._optimizer
        if optimizer is None or isinstance(optimizer._learning_rate, lr.LRScheduler):
            warnings.warn("ReduceLROnPlateau: needs an optimizer with a fixed rate", stacklevel=2)
            return
        self.epoch += 1
        if self.in_cooldown():
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self._sign * value > self._sign * self.best + self.min_delta:
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience and optimizer.get_lr() > self.min_lr:
                optimizer.set_lr(rate := float(max(optimizer.get_lr() * self.factor, self.min_lr)))
                self.cooldown_counter, self.wait = self.cooldown, 0
                if self.verbose:
                    print(f"Epoch {self.epoch}: the learning rate falls to {rate:g}.")


class VisualDL(Callback):
    """Writes the loss and the metrics to ``log_dir``, for the package ``visualdl`` to show."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.epoch = self.train_step = 0
        self.train_metrics: list[str] = []
        self.eval_metrics: list[str] = []
        self.writer: Any = None
        self._is_fit = False

    def _write(self, mode: str, names: list[str], step: int, logs: Logs) -> None:
        if is_follower():
            return
        if self.writer is None:
            self.writer = try_import("visualdl").LogWriter(self.log_dir)
        for name in names:
            if logs and name in logs:
                value = np.ravel(logs[name])[0].item()
                self.writer.add_scalar(tag=f"{mode}/{name}", step=step, value=value)

    def _close(self) -> None:
        if self.writer is not None:
            self.writer.close()
        self.writer, self._is_fit = None, False

    def on_train_begin(self, logs: Logs = None) -> None:
        self.train_metrics, self.train_step, self._is_fit = self.params["metrics"], 0, True

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        self.epoch = epoch or 0

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self.train_step += 1
        self._write("train", self.train_metrics, self.train_step, logs)

    def on_train_end(self, logs: Logs = None) -> None:
        self._close()

    def on_eval_begin(self, logs: Logs = None) -> None:
        self.eval_metrics = (logs or {}).get("metrics", [])

    def on_eval_end(self, logs: Logs = None) -> None:
        self._write("eval", self.eval_metrics, self.epoch, logs)
        if not self._is_fit:
            self._close()
