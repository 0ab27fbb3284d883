"""The spellings of arguments: second names for keywords, and sizes."""

from __future__ import annotations

import functools
import itertools
import operator
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from oarlock._C import Tensor

MOST_AXES = 16
TOO_DEEP = "the lists, tuples or dicts hold themselves, or nest past Python's recursion limit"
_Function = TypeVar("_Function", bound=Callable[..., Any])

_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxlist, _SHORT.maxtuple = 3, 8, 8
_SHORT.maxstring = _SHORT.maxother = 200


def quote(value: object) -> str:
    """A short repr for an error message. A full one of lists that share items could take hours."""
    return _SHORT.repr(value)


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


def spread_sizes(function: _Function) -> _Function:
    """Lets a function of a tensor and a shape take the sizes as separate arguments too."""

    @functools.wraps(function)
    def with_sizes(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 2 and not isinstance(args[2], (str, type(None))):
            return function(args[0], args[1:], **kwargs)
        return function(*args, **kwargs)

    return cast(_Function, with_sizes)


def check_tensor(caller: str, x: object, name: str = "x") -> None:
    """For functions that look at ``x`` before C++ does."""
    if not isinstance(x, Tensor):
        raise TypeError(f"{caller}: '{name}' must be a Tensor, not {type(x).__name__}")


def is_listed(setting: object) -> bool:
    """Whether ``setting`` is a sequence, an array or a tensor of values, and not one number."""
    return isinstance(setting, Sequence) or getattr(setting, "ndim", 0) > 0


def first_items(items: Any, wanted: int) -> list[Any]:
    """Enough of them to tell if there are too many. A range may have billions."""
    return list(itertools.islice(items, wanted + 1))


def to_integer(value: Any) -> int:
    """As ``operator.index``, but a tensor of one element may have axes."""
    if isinstance(value, Tensor) and value.ndim > 0 and value.size == 1:
        value = value.reshape([])
    return operator.index(value)


def to_sizes(caller: str, sizes: Any) -> list[int]:
    """The entries of a shape, as Python's integers."""
    try:
        listed = [to_integer(size) for size in first_items(sizes, MOST_AXES)]
    except TypeError:
        given = quote(sizes)
        raise TypeError(f"{caller}: expected a list of integer sizes, got {given}") from None
    if len(listed) > MOST_AXES:
        raise ValueError(f"{caller}: the sizes are more than the limit of {MOST_AXES} axes")
    if min(listed, default=0) < 0:
        raise ValueError(f"{caller}: sizes cannot be negative, got {listed}")
    return listed
