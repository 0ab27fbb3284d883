"""Marks functions that are to be removed."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

from oarlock._arguments import quote
from oarlock.utils._versions import INSTALLED, numbers_of


class VisibleDeprecationWarning(UserWarning):
    """Unlike ``DeprecationWarning``, Python shows it by default."""


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that notes in the docstring that a function is to go.

    At ``level`` 1 a call also warns, from the version ``since`` on. At 2 it raises RuntimeError.
    """
    if level not in (0, 1, 2):
        raise AssertionError(f"deprecated: level must be 0, 1 or 2, got {quote(level)}")

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        note = f'API "{function.__module__}.{function.__name__}" is deprecated'
        note += f" since {since}." if since else "."
        note += f' Use "{update_to}" instead.' if update_to else ""
        note += f" Reason: {reason}" if reason else ""
        warns = level == 1 and numbers_of(since) <= INSTALLED

        @functools.wraps(function)
        def with_notice(*args: Any, **kwargs: Any) -> Any:
            if level == 2:
                raise RuntimeError(note)
            if warns:
                warnings.warn(note, VisibleDeprecationWarning, stacklevel=2)
            return function(*args, **kwargs)

        with_notice.__doc__ = f"Warning: {note}\n\n{function.__doc__ or ''}".rstrip()
        return with_notice

    return decorate
