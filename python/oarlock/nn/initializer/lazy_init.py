"""Putting off the starting values of parameters."""

from __future__ import annotations

from oarlock.base.param_attr import creation


class LazyGuard:
    """Inside it, new parameters hold NaN, and their initializers wait.

    Load their values before use, or call ``initialize()`` on each.
    """

    def __enter__(self) -> None:
        creation.lazy_guards += 1

    def __exit__(self, *exception: object) -> None:
        creation.lazy_guards -= 1
