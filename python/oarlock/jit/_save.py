"""Saving a model as a program. docs/programs.md has the rules and the format."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import types
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distributed import DataParallel
from oarlock.jit._load import TranslatedLayer
from oarlock.jit._save_graph import GraphMaker, Input
from oarlock.jit._save_merge import references_in
from oarlock.jit._save_nests import leaves, map_sorted
from oarlock.jit._save_recorder import Origins
from oarlock.jit._save_refusal import Line, current_line, refusal
from oarlock.jit._save_state import TensorTable, attributes_restored, state_of
from oarlock.jit._static import not_to_static
from oarlock.nn import Layer
from oarlock.static import InputSpec


def save(
    layer: Layer | Callable[..., Any],
    path: str | os.PathLike[str],
    input_spec: Sequence[Any] | None = None,
    **configs: Any,
) -> None:
    """Writes a layer or a function, with its weights, to the file ``path + ".oarlock"``.

    ``input_spec`` has one entry per positional argument: an ``InputSpec`` or an example tensor, a
    nest of those, or any other value, which is then fixed. It defaults to that of ``to_static``.

    A function that cannot be saved is a RuntimeError that names the line. The model does not
    change, and a failure leaves an existing file as it was.
    """
    if configs:
        raise NotImplementedError(f"jit.save: {', '.join(configs)} is not supported")
    if not callable(layer):
        raise TypeError(f"jit.save: expected a Layer or a function, not {type(layer).__name__}")
    if (recorder := _C.recorder()) is not None:
        recorder.refuse("calls jit.save")
    if _C.current_cast_policy() is not None:
        raise RuntimeError(
            "jit.save: a saved program holds no automatic casts. Save it outside auto_cast, and "
            "call the loaded program inside"
        )
    prefix = os.fsencode(path)
    if not os.path.basename(prefix):
        raise ValueError(f"jit.save: {path!r} names no file; give a path such as 'folder/model'")
    _write(layer, prefix, input_spec)


@not_to_static
def _write(target: Any, prefix: bytes, input_spec: Sequence[Any] | None) -> None:
    if isinstance(target, TranslatedLayer) and input_spec is None:
        definition, tensors = target._contents()
    else:
        definition, tensors = _record(target, input_spec)
    text = json.dumps(definition, separators=(",", ":"), allow_nan=False)
    _C.SavedProgram(text).save(tensors, prefix)


def _record(target: Any, input_spec: Sequence[Any] | None) -> tuple[dict[str, Any], list[Tensor]]:
    if isinstance(target, DataParallel):  # The program gets the keys of its state_dict.
        given = getattr(target.forward, "input_spec", None) if input_spec is None else input_spec
        return _record(target._layers, given)
    entry = target.forward if isinstance(target, Layer) else target
    function = getattr(entry, "dygraph_function", entry)
    arguments = getattr(entry, "input_spec", None) if input_spec is None else input_spec
    inputs = _inputs(function, arguments)
    owner = target if isinstance(target, Layer) else getattr(function, "__self__", None)
    owner = owner if isinstance(owner, Layer) else None
    layers = _layers_named_by(function) if owner is None else {"": owner}

    def call(*tensors: Tensor) -> Any:
        rest = iter(tensors)
        return target(*map_sorted(lambda x: next(rest) if _is_input(x) else x, arguments or []))

    table = TensorTable(layers)
    maker = GraphMaker(call, _line_of(function), inputs, table)
    graphs = {}
    for mode in ("eval",) if owner is None else ("eval", "train"):
        with attributes_restored(layers):
            if owner is not None:
                getattr(owner, mode)()
            graphs[mode] = maker.graph()
            _check_state_stays(state_of(layers), table, maker.origins)
    if repr(graphs.get("train")) == repr(graphs["eval"]):
        del graphs["train"]
    kept = table.kept(set(references_in(graphs, "tensor")))
    return {"tensors": [s.entry() for s in kept], **graphs}, [s.tensor for s in kept]


def _is_input(value: Any) -> bool:
    return isinstance(value, (InputSpec, Tensor))


def _inputs(function: Any, arguments: Sequence[Any] | None) -> list[Input]:
    if arguments is not None and not isinstance(arguments, (list, tuple)):
        raise TypeError(f"jit.save: input_spec must be a list, not {type(arguments).__name__}")
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*arguments or [])
    except TypeError as error:
        raise ValueError(f"jit.save: input_spec does not fit {signature}: {error}") from None
    inputs = []
    for parameter, value in bound.arguments.items():
        for i, item in enumerate(filter(_is_input, leaves(value))):
            name = parameter if item is value else f"{parameter}_{i}"
            if isinstance(item, Tensor):
                inputs.append(Input(name, InputSpec(item.shape, item.dtype), item))
            else:
                inputs.append(Input(item.name or name, item, None))
    names = [item.name for item in inputs]
    if len(set(names)) < len(names):
        raise ValueError(f"jit.save: the inputs need distinct names, and have {names}")
    return inputs


def _layers_named_by(function: Any) -> dict[str, Layer]:
    """The layers that a plain function reaches by a name of its closure or its module."""
    function = inspect.unwrap(function)
    if not isinstance(function, types.FunctionType):
        return {}
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It is not yet assigned.
            named[name] = cell.cell_contents
    return {name: value for name, value in named.items() if isinstance(value, Layer)}


def _line_of(function: Any) -> Line:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return current_line() if code is None else Line(code.co_filename, code.co_firstlineno)


def _check_state_stays(state: dict[str, Tensor], table: TensorTable, origins: Origins) -> None:
    for key, tensor in state.items():
        if table.state.get(key) is not tensor:
            origin = origins.find(tensor)
            raise refusal(
                current_line() if origin is None else origin.line,
                f"leads to a new tensor being assigned to '{key}'. Write to the buffer in place",
            )
