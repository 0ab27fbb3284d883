"""The progress of a loop, as a bar or as lines of text."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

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


class ProgressBar:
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
