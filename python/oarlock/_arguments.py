"""Second names for keyword arguments, which Paddle offers for PyTorch's spellings."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


def keyword_alias(alias: str, name: str) -> Callable[[_Function], _Function]:
    """Lets a function take its parameter ``name`` as ``alias=`` too."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def with_alias(*args: Any, **kwargs: Any) -> Any:
            if alias in kwargs:
                if name in kwargs:
                    raise ValueError(f"{function.__qualname__} got both {name} and {alias}")
                kwargs[name] = kwargs.pop(alias)
            return function(*args, **kwargs)

        return cast(_Function, with_alias)

    return decorate
