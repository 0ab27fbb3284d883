"""Printing how far a run has got."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.callbacks._base import Callback, Logs

_BAR_WIDTH = 30


def _value_text(value: Any) -> str:
    return " ".join(
        (f"{x:.4f}" if x == 0 or abs(x) > 1e-3 else f"{x:.4e}")
        if isinstance(x, int | float)
        else str(x)
        for x in np.ravel(value).tolist()
    )


def _duration_text(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.0f}s"
    return f"{seconds * 1e3:.0f}ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f}us"


class _Progress:
    """The lines of one pass over the data."""

    def __init__(self, total: int | None, names: Sequence[str]) -> None:
        self.total, self.names = total, names
        self._began = time.perf_counter()
        self.is_line_open = False

    def show(self, steps: int, logs: dict[str, Any], has_bar: bool) -> None:
        head = f"step {steps}"
        pace = (time.perf_counter() - self._began) / max(steps, 1)
        parts = [f"{name}: {_value_text(logs[name])}" for name in self.names if name in logs]
        if self.total:
            head = f"step {steps:{len(str(self.total))}}/{self.total}"
            if has_bar:
                head += f" [{'=' * (_BAR_WIDTH * steps // self.total):.<{_BAR_WIDTH}}]"
                if steps < self.total:
                    parts.append(f"ETA: {_duration_text(pace * (self.total - steps))}")
        line = " - ".join([head, *parts, f"{_duration_text(pace)}/step"])
        self.is_line_open = has_bar and sys.stdout.isatty()
        print(f"\r{line}\x1b[K" if self.is_line_open else f"{line}\n", end="", flush=True)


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
        self._passes: dict[str, _Progress] = {}

    def _is_print(self) -> bool:
        return bool(self.verbose)

    def _updates(self, logs: Logs, mode: str) -> None:
        self._passes[mode].show(getattr(self, f"{mode}_step"), logs or {}, self.verbose == 1)

    def _say(self, text: str) -> None:
        if self._is_print():
            print(text)

    def _begin(self, mode: str, heading: str, plan: Logs) -> int | None:
        self._say(heading)
        progress = _Progress((plan or {}).get("steps"), (plan or {}).get("metrics", []))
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
