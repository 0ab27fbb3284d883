"""Batches and results come alone or in containers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def as_list(value: Any) -> list[Any]:
    """A list's or tuple's items; no item for None; and anything else as the only item."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def leaves(nest: Any) -> list[Any]:
    """What nested lists, tuples and dicts hold. As in Paddle, a dict goes by sorted keys."""
    if isinstance(nest, Mapping):
        nest = [nest[key] for key in sorted(nest)]
    if isinstance(nest, list | tuple):
        return [leaf for item in nest for leaf in leaves(item)]
    return [nest]
