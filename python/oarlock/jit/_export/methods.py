"""The methods that a saved program will have, and the inputs of each."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock._C import Tensor
from oarlock._nests import leaves, map_nest, map_sorted
from oarlock.jit._export.graph import Input
from oarlock.jit._export.refusal import Line, current_line
from oarlock.jit.dy2static.program_translator import StaticFunction
from oarlock.jit.translated_layer import TranslatedLayer
from oarlock.nn import Layer
from oarlock.static import InputSpec


class Entry(NamedTuple):
    call: Callable[..., Any]  # Takes the inputs' tensors.
    line: Line
    inputs: list[Input]


class _ObservedSpec(InputSpec):
    """A tensor of the last call. All its axes are free, and it is traced at the sizes it had."""

    def __init__(self, shape: Sequence[int], dtype: Any) -> None:
        super().__init__([None] * len(shape), dtype)
        self.sizes = tuple(shape)


def function_of(target: Any) -> Any:
    """The plain function or method that calling ``target`` runs."""
    static = _static_of(target)
    return getattr(static, "dygraph_function", static)


def _static_of(target: Any) -> Any:
    return target.forward if isinstance(target, Layer) else target


def declared_spec(target: Any) -> Sequence[Any] | None:
    return getattr(_static_of(target), "input_spec", None)


def static_methods(layer: Layer) -> dict[str, Any]:
    """The layer's ``to_static`` methods, other than ``forward``."""
    if isinstance(layer, TranslatedLayer):
        return layer._methods()
    members = {name: inspect.getattr_static(layer, name, None) for name in dir(layer)}
    return {
        name: getattr(layer, name)
        for name, member in members.items()
        if name != "forward" and isinstance(_unwrapped(member), StaticFunction)
    }


def _unwrapped(member: Any) -> Any:
    return member.__func__ if isinstance(member, (staticmethod, classmethod)) else member


def entry_of(target: Any, input_spec: Sequence[Any] | None) -> Entry:
    """Takes the inputs from ``input_spec``, or else ``to_static``'s, or else the last call."""
    function = function_of(target)
    spec = declared_spec(target) if input_spec is None else input_spec
    if spec is not None and not isinstance(spec, (list, tuple)):
        raise TypeError(f"jit.save: input_spec must be a list, not {type(spec).__name__}")
    args, kwargs = _last_call(_static_of(target)) if spec is None else (spec, {})
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        advice = "" if spec is not None else ". Give one, or call the to_static function first"
        message = f"jit.save: input_spec does not fit {signature}: {error}{advice}"
        raise ValueError(message) from None

    def call(*tensors: Tensor) -> Any:
        rest = iter(tensors)
        given = signature.bind_partial()
        for name, value in bound.arguments.items():
            given.arguments[name] = map_sorted(lambda x: next(rest) if _is_input(x) else x, value)
        return target(*given.args, **given.kwargs)

    code = getattr(inspect.unwrap(function), "__code__", None)
    line = current_line() if code is None else Line(code.co_filename, code.co_firstlineno)
    return Entry(call, line, _inputs(bound.arguments))


def _last_call(static: Any) -> tuple[Sequence[Any], dict[str, Any]]:
    if not isinstance(static, StaticFunction) or (noted := static._last_call()) is None:
        return (), {}
    outline, tensors = noted
    specs = (_ObservedSpec(*tensor) for tensor in tensors)
    if outline is None:
        return list(specs), {}
    if any(leaf is NotImplemented for leaf in leaves(outline)):
        raise ValueError(
            "jit.save: give an input_spec. The last call had arguments other than tensors, "
            "numbers, strings and small nests of those"
        )
    return map_nest(lambda leaf: next(specs) if leaf is Tensor else leaf, outline)


def _is_input(value: Any) -> bool:
    return isinstance(value, (InputSpec, Tensor))


def _inputs(arguments: dict[str, Any]) -> list[Input]:
    inputs = []
    for parameter, value in arguments.items():
        for i, item in enumerate(filter(_is_input, leaves(value))):
            name = parameter if item is value else f"{parameter}_{i}"
            if isinstance(item, Tensor):
                inputs.append(Input(name, InputSpec(item.shape, item.dtype), example=item))
            else:
                inputs.append(Input(item.name or name, item, sizes=getattr(item, "sizes", None)))
    names = [item.name for item in inputs]
    if len(set(names)) < len(names):
        raise ValueError(f"jit.save: the inputs need distinct names, and have {names}")
    return inputs
