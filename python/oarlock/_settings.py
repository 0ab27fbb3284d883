"""Process-wide settings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._typing import DTypeLike

_TEXT_FLAGS = _C.text_flag_names()


def set_default_dtype(d: DTypeLike) -> None:
    """Sets the floating dtype of tensors and parameters that are made without one."""
    _C.set_default_dtype(_C.to_dtype(d))


def _get_flag(name: str) -> bool | int | str:
    return os.fsdecode(_C.get_text_flag(name)) if name in _TEXT_FLAGS else _C.get_flag(name)


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The values of one or several flags, by their full names such as ``FLAGS_use_onednn``."""
    if not isinstance(flags, (str, list, tuple)):
        raise TypeError(f"get_flags takes a name or a list of names, not {type(flags).__name__}")
    return {name: _get_flag(name) for name in ([flags] if isinstance(flags, str) else flags)}


def set_flags(flags: dict[str, Any]) -> None:
    """Sets flags by their full names. An environment variable gives a flag's starting value."""
    if not isinstance(flags, dict):
        raise TypeError(f"set_flags takes a dict, not {type(flags).__name__}")
    for name, value in flags.items():
        if isinstance(_get_flag(name), str):
            if not isinstance(value, (str, os.PathLike)):
                raise TypeError(f"set_flags: {name} takes a string, not {value!r}")
        elif not isinstance(value, int):
            raise TypeError(f"set_flags: {name} takes a bool or an integer, not {value!r}")
    for name, value in flags.items():
        if name in _TEXT_FLAGS:
            _C.set_text_flag(name, value)
        else:
            _C.set_flag(name, value)
