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

    def __init__(self, total: int | None, names: Sequence[str], every: int, verbose: int) -> None:
        self.total, self.names, self.every, self.verbose = total, names, every, verbose
        self.steps = self.samples = self._shown = 0
        self._began = time.perf_counter()
        self._redraws = verbose == 1 and sys.stdout.isatty()

    def advance(self, logs: Logs) -> None:
        self.steps += 1
        self.samples += (logs or {}).get("batch_size", 1)
        if self.steps % self.every == 0:
            self._show(logs or {})

    def finish(self, logs: Logs) -> None:
        if self._shown != self.steps:
            self._show(logs or {})
        if self._redraws:
            print()

    def _show(self, logs: dict[str, Any]) -> None:
        self._shown = self.steps
        if not self.verbose:
            return
        head = f"step {self.steps}"
        pace = (time.perf_counter() - self._began) / self.steps
        parts = [f"{name}: {_value_text(logs[name])}" for name in self.names if name in logs]
        if self.total:
            head = f"step {self.steps:{len(str(self.total))}}/{self.total}"
            if self.verbose == 1:
                head += f" [{'=' * (_BAR_WIDTH * self.steps // self.total):.<{_BAR_WIDTH}}]"
                if self.steps < self.total:
                    parts.append(f"ETA: {_duration_text(pace * (self.total - self.steps))}")
        line = " - ".join([head, *parts, f"{_duration_text(pace)}/step"])
        print(f"\r{line}\x1b[K" if self._redraws else f"{line}\n", end="", flush=True)


class ProgBarLogger(Callback):
    """Prints the loss and the metrics every ``log_freq`` steps.

    ``verbose`` is 0 for nothing, 1 for a bar, and 2 for plain lines.
    """

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        if log_freq < 1:
            raise ValueError(f"log_freq must be at least 1, got {log_freq}")
        self.log_freq = log_freq
        self.verbose = verbose
        self._passes: dict[str, _Progress] = {}

    def _say(self, text: str) -> None:
        if self.verbose:
            print(text)

    def _begin(self, mode: str, heading: str, plan: Logs) -> None:
        self._say(heading)
        steps, names = (plan or {}).get("steps"), (plan or {}).get("metrics", [])
        self._passes[mode] = _Progress(steps, names, self.log_freq, self.verbose)

    def _end(self, mode: str, logs: Logs) -> None:
        self._passes[mode].finish(logs)
        self._say(f"{mode.capitalize()} samples: {self._passes[mode].samples}")

    def on_train_begin(self, logs: Logs = None) -> None:
        self._say("The loss is that of the last step; metrics cover the epoch so far.")

    def on_epoch_begin(self, epoch: int | None = None, logs: Logs = None) -> None:
        self._begin("train", f"Epoch {(epoch or 0) + 1}/{self.params['epochs']}", self.params)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._passes["train"].advance(logs)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._passes["train"].finish(logs)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self._begin("eval", "Eval begin...", logs)

    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None:
        self._passes["eval"].advance(logs)

    def on_eval_end(self, logs: Logs = None) -> None:
        self._end("eval", logs)

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._begin("predict", "Predict begin...", logs)

    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None:
        self._passes["predict"].advance(logs)

    def on_predict_end(self, logs: Logs = None) -> None:
        self._end("predict", logs)
