"""Calling a layer, and the hooks that run before and after its ``forward``.

A call goes straight to ``forward`` unless the layer's ``_is_hooked`` is true; see ``forward_of``
in python/bindings/layers.cc.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from oarlock import _C
from oarlock.nn.layer._registry import Registry

if TYPE_CHECKING:
    from oarlock.nn.layer.layers import Layer


_ids = itertools.count()
_HOOKS = ("_forward_pre_hooks", "_forward_post_hooks")


class CallForward(property):
    """``__call__`` as a descriptor that hands out ``forward``: a call adds no Python frame."""

    def __call__(self, layer: Layer, /, *inputs: Any, **kwargs: Any) -> Any:
        """Runs ``forward``."""
        return _C.forward_of(layer)(*inputs, **kwargs)


class Hooks(Registry):
    """A layer's hooks by id, or the ids of those that have an option."""

    __slots__ = ()

    @staticmethod
    def update_layer(layer: Layer, key: Any, old: object) -> None:
        state = vars(layer)
        # A plain dict in a registry's place could gain a hook unseen, so it counts as having one.
        state["_is_hooked"] = type(layer)._is_hooked or any(
            state[name] or type(state[name]) is not Hooks for name in _HOOKS if name in state
        )
        look_for_hooks()

    @staticmethod
    def adopt(layer: Layer) -> None:
        Hooks.update_layer(layer, None, None)


class ForwardHook:
    """A hook in a layer that version 0.1.0 pickled."""

    function: Callable[..., Any]
    is_pre: bool
    with_kwargs: bool
    always_call: bool

    def register(self, layer: Layer) -> None:
        if self.is_pre:
            self.handle = layer.register_forward_pre_hook(
                self.function, with_kwargs=self.with_kwargs
            )
        else:
            self.handle = layer.register_forward_post_hook(
                self.function, with_kwargs=self.with_kwargs, always_call=self.always_call
            )


class HookRemoveHelper:
    """Removes a layer's hook. Dropping the handle leaves the hook in place."""

    def __init__(self, registries: Sequence[Registry], hook_id: int) -> None:
        self._registries = registries
        self._hook_id = hook_id

    def remove(self) -> None:
        """Removes the hook, if it is still there."""
        if "_hook" in vars(self):  # As version 0.1.0 pickled it.
            if handle := getattr(vars(self)["_hook"], "handle", None):
                handle.remove()
            return
        for registry in self._registries:
            registry.pop(self._hook_id, None)


def add_hook(
    hook: Callable[..., Any], hooks: Registry, prepend: bool, *options: tuple[Registry, bool]
) -> HookRemoveHelper:
    """Puts ``hook`` first or last among ``hooks``, and its id in the registry of each option."""
    if not callable(hook):
        raise TypeError(f"a hook must be callable, and {type(hook).__name__} is not")
    # Unpickled hooks have the ids of another process.
    hook_id = next(key for key in _ids if key not in hooks)
    chosen = [flags for flags, is_chosen in options if is_chosen]
    for flags in chosen:
        flags[hook_id] = True
    hooks[hook_id] = hook
    for key in list(hooks)[:-1] if prepend else ():
        hooks[key] = hooks.pop(key)
    return HookRemoveHelper([hooks, *chosen], hook_id)


def _has_hooks(layer: Layer) -> bool:
    return bool(_entries(layer, "_forward_pre_hooks") or _entries(layer, "_forward_post_hooks"))


def look_for_hooks() -> None:
    """Makes calls of layers check ``_is_hooked``. A process without hooks skips even that."""
    _C.set_hooked_call(_call_hooked)


def _entries(layer: Layer, registry: str) -> dict[Any, Any]:
    """A copy, since a hook may remove itself."""
    return dict(vars(layer).get(registry, ()))


def _must_build(layer: Layer) -> bool:
    return type(layer)._is_hooked and not layer._built


def _call_hooked(layer: Layer, /, *inputs: Any, **kwargs: Any) -> Any:
    if _has_hooks(layer) or _must_build(layer):
        return layer._dygraph_call_func(*inputs, **kwargs)
    return layer.forward(*inputs, **kwargs)


def _run_pre_hooks(layer: Layer, inputs: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
    with_kwargs = _entries(layer, "_forward_pre_hooks_with_kwargs_flag")
    for hook_id, hook in _entries(layer, "_forward_pre_hooks").items():
        if hook_id not in with_kwargs:
            if (result := hook(layer, inputs)) is not None:
                inputs = result if isinstance(result, tuple) else (result,)
        elif (result := hook(layer, inputs, kwargs)) is not None:
            if not (isinstance(result, tuple) and len(result) == 2):
                raise RuntimeError(
                    f"a pre-hook with_kwargs must return None or (inputs, kwargs), got {result!r}"
                )
            inputs, kwargs = result
    return inputs, kwargs


def _post_hooks(layer: Layer) -> Iterator[tuple[Callable[..., Any], bool, bool]]:
    """Each hook, whether it takes the keywords, and whether it also runs after an error."""
    with_kwargs = _entries(layer, "_forward_post_hooks_with_kwargs_flag")
    always = _entries(layer, "_forward_post_hooks_always_called")
    for hook_id, hook in _entries(layer, "_forward_post_hooks").items():
        yield hook, hook_id in with_kwargs, hook_id in always


def call_with_hooks(layer: Layer, inputs: Any, kwargs: dict[str, Any]) -> Any:
    """Runs the pre-hooks, ``_build_once`` if it is due, ``forward`` and the post-hooks."""
    output = None

    def after(hook: Callable[..., Any], with_kwargs: bool) -> Any:
        result = hook(layer, inputs, *([kwargs] if with_kwargs else []), output)
        return output if result is None else result

    pending = _post_hooks(layer)
    try:
        inputs, kwargs = _run_pre_hooks(layer, inputs, kwargs)
        if _must_build(layer):
            layer._build_once(*inputs, **kwargs)
            layer._built = True
        output = layer.forward(*inputs, **kwargs)
        for hook, with_kwargs, _ in pending:
            output = after(hook, with_kwargs)
    except Exception:
        for hook, with_kwargs, always in pending:
            try:
                output = after(hook, with_kwargs) if always else output
            except Exception as error:
                warnings.warn(f"a hook with always_call failed as well: {error!r}", stacklevel=2)
        raise
    return output
