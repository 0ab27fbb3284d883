"""Hooks that run during a backward pass."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from oarlock import _C


def checked_callable(function: Callable[..., Any], role: str) -> Callable[..., Any]:
    if not callable(function):
        raise TypeError(f"{role} must be callable, and {type(function).__name__} is not")
    return function


class HookHandle:
    """Removes a hook. Dropping the handle leaves the hook in place."""

    def __init__(self, handle: _C.HookHandle) -> None:
        self._handle: _C.HookHandle | None = handle

    def remove(self) -> bool:
        """Removes the hook and returns True. A second call warns and returns False."""
        if self._handle is None:
            warnings.warn("this hook was removed already", RuntimeWarning, stacklevel=2)
            return False
        self._handle.remove()
        self._handle = None
        return True


def add_final_hook(hook: Callable[[], object]) -> None:
    """Calls ``hook`` once, at the end of this thread's next successful ``backward`` or ``grad``."""
    _C.add_final_hook(checked_callable(hook, "a final hook"))
