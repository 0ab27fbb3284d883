"""Batches for readers: functions that return an iterator of samples."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def batch(
    reader: Callable[[], Iterable[Any]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[Any]]]:
    """A reader of lists of ``batch_size`` samples. ``drop_last`` leaves out a shorter last one."""
    if (size := int(batch_size)) < 1:
        raise ValueError(f"batch: batch_size must be positive, got {batch_size}")

    def read_batches() -> Iterator[list[Any]]:
        samples = iter(reader())
        while group := list(itertools.islice(samples, size)):
            if len(group) == size or not drop_last:
                yield group

    return read_batches
