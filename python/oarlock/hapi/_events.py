"""The callbacks of one call of ``fit``, ``evaluate`` or ``predict``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.hapi._job import is_follower
from oarlock.hapi.callbacks import Callback, ProgBarLogger


class Events:
    """Tells each callback of each event. A logger comes first, unless one was given."""

    def __init__(
        self, model: Any, callbacks: Sequence[Callback], log_freq: int, verbose: int, **params: Any
    ) -> None:
        self._callbacks = list(callbacks)
        if is_follower():
            verbose = 0
        if verbose and not any(isinstance(given, ProgBarLogger) for given in callbacks):
            self._callbacks.insert(0, ProgBarLogger(log_freq, verbose))
        params = {"batch_size": None, "epochs": None, "steps": None, "verbose": verbose} | params
        for callback in self._callbacks:
            callback.set_model(model)
            callback.set_params(params)

    def __call__(self, event: str, *arguments: Any) -> None:
        for callback in self._callbacks:
            getattr(callback, f"on_{event}")(*arguments)
