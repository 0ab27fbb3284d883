"""The top-level functions under their longer names, such as ``paddle.tensor.triu``."""

from __future__ import annotations

from typing import Any

import oarlock


def __getattr__(name: str) -> Any:
    function = None if name.startswith("_") else vars(oarlock).get(name)
    if not callable(function):
        raise AttributeError(f"module 'oarlock.tensor' has no attribute {name!r}", name=name)
    return function
