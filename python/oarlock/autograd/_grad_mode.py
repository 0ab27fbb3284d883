"""Switching the recording of gradients on and off."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast, overload

from oarlock import _C
from oarlock._C import is_grad_enabled

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _GradMode:
    """Sets this thread's recording inside a ``with`` block or a decorated function."""

    def __init__(self, enabled: bool) -> None:
        self.mode = enabled
        self._outer: list[bool] = []

    def __enter__(self) -> None:
        self._outer.append(is_grad_enabled())
        _C.set_grad_enabled(self.mode)

    def __exit__(self, *exception: object) -> None:
        _C.set_grad_enabled(self._outer.pop())

    def clone(self) -> _GradMode:
        """A copy that has not been entered. Each call of a decorated function uses its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _outer=[])
        return twin

    def __call__(self, func: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self.clone():
                return func(*args, **kwargs)

        # The mode holds only while the generator runs, not in the caller between its items.
        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator = func(*args, **kwargs)
            resume, sent = generator.send, None
            while True:
                try:
                    with self.clone():
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = generator.send, (yield item)
                except BaseException as error:
                    resume, sent = generator.throw, error

        wrapper = generate if inspect.isgeneratorfunction(func) else call
        return cast(_Function, functools.wraps(func)(wrapper))


@overload
def no_grad() -> _GradMode: ...
@overload
def no_grad(func: _Function) -> _Function: ...
def no_grad(func: _Function | None = None) -> _GradMode | _Function:
    """Records no gradients on this thread, in a ``with`` block or a decorated function."""
    return _GradMode(False) if func is None else _GradMode(False)(func)


def enable_grad() -> _GradMode:
    """Records gradients again inside ``no_grad``, in a ``with`` block or a decorated function."""
    return _GradMode(True)


class set_grad_enabled(_GradMode):
    """Sets this thread's recording at once. As a ``with`` block, it restores it at the end."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        if not self._outer:
            super().__enter__()

    def __call__(self, func: _Function) -> _Function:
        self.__exit__()
        return super().__call__(func)
