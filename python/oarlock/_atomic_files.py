"""Writes files so that a failure leaves the old ones."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from oarlock._C import AtomicFile


@contextlib.contextmanager
def replacing(*paths: str) -> Iterator[list[Any]]:
    """Streams that take the place of ``paths`` once all are complete and on disk."""
    with contextlib.ExitStack() as cleanup:
        streams: list[Any] = []
        for path in paths:
            # A pipe or a device is written in place: renaming a file over it would destroy it.
            is_special = os.path.exists(path) and not os.path.isfile(path)
            streams.append(open(path, "wb") if is_special else AtomicFile(path))  # noqa: SIM115
            cleanup.callback(streams[-1].close)
        yield streams
        AtomicFile.commit_together([file for file in streams if isinstance(file, AtomicFile)])
