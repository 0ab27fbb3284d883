"""Paddle's controls for rewriting Python source. Oarlock rewrites none, so they have no effect."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """Asks to log rewritten source, of which there is none. See ``explain``."""


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """Asks to log the rewriting of source, of which there is none. See ``explain``."""


def ignore_module(modules: Sequence[ModuleType]) -> None:
    """Asks to leave these modules' source as it is, which holds for every module."""
