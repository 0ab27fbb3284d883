"""Paddle's queries of its modes. Python always runs eagerly here, also in a static function."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any


def in_dynamic_or_pir_mode() -> bool:
    """True, as in Paddle's eager mode."""
    return True


def use_pir_api() -> bool:
    """True, as by default in Paddle 3."""
    return True


def in_pir_mode() -> bool:
    """False: no static graph is ever being built."""
    return False


def in_auto_parallel_align_mode() -> bool:
    """False: there is no automatic parallelism."""
    return False


in_declarative_mode = in_to_static_mode = in_pir_mode


@contextlib.contextmanager
def static_only() -> Iterator[None]:
    """For guards that mark the ops of a static graph, and as in Paddle leave eager ones alone."""
    yield


def set_dynamic_shape(variable: object, shape_list: object) -> None:
    """Frees sizes in a static graph, so as in Paddle it leaves a tensor alone."""


def unified(fn: Any = None, *, for_sot: bool = True, for_ast: bool = True) -> Any:
    """Marks code that Paddle need not rewrite. Nothing is rewritten here, so it stays as it is."""
    return unified if fn is None else fn


def non_static_only(func: Any) -> Any:
    """Marks a function that no static graph may call, which always holds here."""
    return func
