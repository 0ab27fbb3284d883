"""Compares versions with that of the Paddle whose API this is."""

from __future__ import annotations

import re

from oarlock._arguments import quote
from oarlock.version import full_version


def numbers_of(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version)), 0, 0, 0, 0][:4]


INSTALLED = numbers_of(full_version)


def _bound(name: str, version: object) -> list[int]:
    if not isinstance(version, str):
        raise TypeError(f"require_version: {name} must be a str, not {type(version).__name__}")
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise ValueError(f"require_version: {name}={quote(version)} is not like '2.6.1'")
    return numbers_of(version)


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raises RuntimeError unless ``version.full_version`` lies within the bounds."""
    lowest = _bound("min_version", min_version)
    highest = INSTALLED if max_version is None else _bound("max_version", max_version)
    if not lowest <= INSTALLED <= highest:
        wanted = f"{min_version} to {max_version}" if max_version else f"{min_version} or later"
        raise RuntimeError(f"require_version: needs Paddle {wanted}, but this is {full_version}")
