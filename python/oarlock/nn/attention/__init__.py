"""Paddle's choice between implementations of attention."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator, Sequence

from oarlock._arguments import quote
from oarlock._nests import as_list

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.IntEnum):
    """The implementations that Paddle has."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


@contextlib.contextmanager
def sdpa_kernel(
    backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False
) -> Iterator[None]:
    """Checks ``backends``, and has no other effect: one implementation serves every call."""
    listed = as_list(backends)
    if not all(isinstance(backend, SDPBackend) for backend in listed):
        raise AssertionError(f"sdpa_kernel: expected members of SDPBackend, got {quote(backends)}")
    if not listed:
        raise ValueError("sdpa_kernel: needs at least one backend")
    yield
