"""Process-wide settings."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock._typing import DTypeLike


def set_default_dtype(d: DTypeLike) -> None:
    """Sets the floating dtype of tensors and parameters that are made without one."""
    _C.set_default_dtype(_C.to_dtype(d))


def get_flags(flags: str | Sequence[str]) -> dict[str, bool | int]:
    """The values of one or several flags, by their full names such as ``FLAGS_use_onednn``."""
    if not isinstance(flags, (str, list, tuple)):
        raise TypeError(f"get_flags takes a name or a list of names, not {type(flags).__name__}")
    return {name: _C.get_flag(name) for name in ([flags] if isinstance(flags, str) else flags)}


def set_flags(flags: dict[str, bool | int]) -> None:
    """Sets flags by their full names. An environment variable gives a flag's starting value."""
    if not isinstance(flags, dict):
        raise TypeError(f"set_flags takes a dict, not {type(flags).__name__}")
    for name, value in flags.items():
        _C.get_flag(name)
        if not isinstance(value, int):
            raise TypeError(f"set_flags: {name} takes a bool or an integer, not {value!r}")
    for name, value in flags.items():
        _C.set_flag(name, value)
