"""Modules that can be called, as Paddle's ``tensor`` and ``device`` can."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any


def make_callable(module: str, function: Callable[..., Any]) -> None:
    """From now on, calling the module of that name calls ``function``."""
    members = {"__call__": staticmethod(function)}
    sys.modules[module].__class__ = type("CallableModule", (types.ModuleType,), members)
