"""Setting this thread's autocast policy."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock._C import CastPolicy, exchange_cast_policy


@contextlib.contextmanager
def casting(policy: CastPolicy | None) -> Iterator[None]:
    outer = exchange_cast_policy(policy)
    try:
        yield
    finally:
        exchange_cast_policy(outer)
