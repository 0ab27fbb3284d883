"""Functions that run before and after a layer's ``forward``.

Only a layer that has some is called through here; see ``forward_of`` in python/bindings/debug.cc.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock import _C

if TYPE_CHECKING:
    from oarlock.nn._layer import Layer


class ForwardHook:
    """One registration of a function."""

    def __init__(
        self, function: Callable[..., Any], is_pre: bool, with_kwargs: bool, always_call: bool
    ) -> None:
        if not callable(function):
            raise TypeError(f"a hook must be callable, and {type(function).__name__} is not")
        self.function = function
        self.is_pre = is_pre
        self.with_kwargs = with_kwargs
        self.always_call = always_call

    def before(self, layer: Layer, inputs: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
        if not self.with_kwargs:
            result = self.function(layer, inputs)
            if result is None:
                return inputs, kwargs
            return (result if isinstance(result, tuple) else (result,)), kwargs
        result = self.function(layer, inputs, kwargs)
        if result is None:
            return inputs, kwargs
        if not (isinstance(result, tuple) and len(result) == 2):
            raise RuntimeError(
                f"a pre-hook with_kwargs must return None or (inputs, kwargs), got {result!r}"
            )
        return result

    def after(self, layer: Layer, inputs: Any, kwargs: dict[str, Any], output: Any) -> Any:
        arguments = (inputs, kwargs) if self.with_kwargs else (inputs,)
        result = self.function(layer, *arguments, output)
        return output if result is None else result


class HookRemoveHelper:
    """Removes a layer's hook. Dropping the handle leaves the hook in place."""

    def __init__(self, hooks: list[ForwardHook], hook: ForwardHook) -> None:
        self._hooks = hooks
        self._hook = hook

    def remove(self) -> None:
        """Removes the hook, if it is still there."""
        with contextlib.suppress(ValueError):
            self._hooks.remove(self._hook)
            _C.advance_program_epoch()


def add_hook(layer: Layer, hook: ForwardHook, prepend: bool) -> HookRemoveHelper:
    """Puts ``hook`` first or last among the layer's."""
    hooks = vars(layer).setdefault("_call_hooks", [])
    hooks.insert(0 if prepend else len(hooks), hook)
    look_for_hooks()
    _C.advance_program_epoch()
    return HookRemoveHelper(hooks, hook)


def look_for_hooks() -> None:
    """Until this is called, calls of layers do not even check for hooks."""
    _C.set_hooked_call(_call_with_hooks)


def _call_with_hooks(layer: Layer, /, *inputs: Any, **kwargs: Any) -> Any:
    hooks = list(layer._call_hooks)  # A hook may remove itself.
    pending = (hook for hook in hooks if not hook.is_pre)
    output = None
    try:
        for hook in hooks:
            if hook.is_pre:
                inputs, kwargs = hook.before(layer, inputs, kwargs)
        output = layer.forward(*inputs, **kwargs)
        for hook in pending:
            output = hook.after(layer, inputs, kwargs, output)
    except Exception:
        for hook in (hook for hook in pending if hook.always_call):
            try:
                output = hook.after(layer, inputs, kwargs, output)
            except Exception as error:
                warnings.warn(f"a hook with always_call failed as well: {error!r}", stacklevel=2)
        raise
    return output
