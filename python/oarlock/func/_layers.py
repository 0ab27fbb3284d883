"""Layers as functions of their parameters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn import Layer
from oarlock.nn.layer._registry import Registry


def _slots(layer: Layer) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The path of each parameter and buffer, with its registry and its key there."""
    for prefix, part in layer.named_sublayers(include_self=True, remove_duplicate=False):
        for registry in (part._parameters, part._buffers):
            for key, value in registry.items():
                if value is not None:
                    yield f"{prefix}.{key}" if prefix else key, registry, key


def _lend(registry: dict[str, Any], key: str, value: Tensor) -> None:
    if isinstance(registry, Registry):
        registry.lend(key, value)
    else:
        registry[key] = value


def _merged(dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    merged: dict[str, Tensor] = {}
    for one in [dicts] if isinstance(dicts, Mapping) else dicts:
        for path, value in one.items():
            if not isinstance(value, Tensor):
                kind = type(value).__name__
                raise TypeError(f"functional_call: {path!r} is a {kind}, not a tensor")
            if path in merged:
                raise ValueError(f"functional_call: {path!r} is in two of the dicts")
            merged[path] = value
    return merged


def functional_call(
    module: Layer,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls a layer with other tensors in place of the parameters and buffers at those paths.

    ``args`` is a tuple of arguments, or the only one. With ``tie_weights``, a tensor that has
    several paths is replaced at all of them. With ``strict``, none may be left out. A path that the
    layer lacks is always an error.
    """
    given = _merged(parameter_and_buffer_dicts)
    slots = {path: (registry, key, registry[key]) for path, registry, key in _slots(module)}
    if unknown := [path for path in given if path not in slots]:
        raise ValueError(f"functional_call: the layer has no parameter or buffer at {unknown}")
    if tie_weights:
        by_tensor: dict[int, Tensor] = {}
        for path, value in given.items():
            if by_tensor.setdefault(id(slots[path][2]), value) is not value:
                raise ValueError(f"functional_call: {path!r} is tied to a path with another value")
        given = {path: by_tensor[id(x)] for path, (_, _, x) in slots.items() if id(x) in by_tensor}
    if strict and (missing := [path for path in slots if path not in given]):
        raise ValueError(f"functional_call: no tensor is given for {missing}")
    was_eager = _C.set_eager(True)  # A trace would read the layer's own tensors.
    try:
        for path, value in given.items():
            registry, key, _ = slots[path]
            _lend(registry, key, value)
        arguments = args if isinstance(args, tuple) else () if args is None else (args,)
        return module(*arguments, **kwargs or {})
    finally:
        _C.set_eager(was_eager)
        for path in given:
            registry, key, original = slots[path]
            _lend(registry, key, original)
