"""``to_static``, ``save`` and ``load``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from oarlock._arguments import quote
from oarlock.autograd._hook_handles import checked_callable
from oarlock.jit._export.save import save as save
from oarlock.jit.dy2static.program_translator import StaticFunction
from oarlock.jit.translated_layer import load as load
from oarlock.nn import Layer

_Layer = TypeVar("_Layer", bound=Layer)


@overload
def to_static(
    function: _Layer,
    input_spec: Sequence[Any] | None = ...,
    build_strategy: None = ...,
    backend: str | None = ...,
    full_graph: bool = ...,
    device_graph: bool = ...,
) -> _Layer: ...
@overload
def to_static(
    function: Callable[..., Any] | None = ...,
    input_spec: Sequence[Any] | None = ...,
    build_strategy: None = ...,
    backend: str | None = ...,
    full_graph: bool = ...,
    device_graph: bool = ...,
) -> Any: ...
def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: None = None,
    backend: str | None = "CINN",
    full_graph: bool = False,
    device_graph: bool = False,
) -> Any:
    """Makes a function, or a Layer's ``forward``, run its ops as one compiled program.

    By default the Python runs on every call, so all behaves as in eager mode. With ``full_graph``
    it is skipped once two calls were alike, for as long as all that it can reach stays the same,
    and NumPy arrays among the arguments become tensors. ``input_spec`` is for ``jit.save``. Both of
    Paddle's backends stand for the one compiler there is. With ``device_graph``, a program's work
    on an accelerator is captured and replayed as one graph.
    """
    if build_strategy is not None:
        raise NotImplementedError("to_static: build_strategy is not supported")
    if backend not in ("CINN", None):
        raise ValueError(f"to_static: backend must be 'CINN' or None, not {quote(backend)}")
    for name, value in (("full_graph", full_graph), ("device_graph", device_graph)):
        if not isinstance(value, bool):
            raise TypeError(f"to_static: {name} must be True or False, not {value!r}")

    def convert(target: Any) -> Any:
        if isinstance(target, Layer):
            target.forward = convert(target.forward)  # type: ignore[method-assign]
            return target
        if isinstance(target, staticmethod | classmethod):
            return type(target)(convert(target.__func__))
        if isinstance(target, StaticFunction):
            target = target.dygraph_function
        return StaticFunction(
            checked_callable(target, "to_static's argument"), input_spec, full_graph, device_graph
        )

    return convert if function is None else convert(function)
