"""Saving a model as a program. docs/programs.md has the rules and the format."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import json
import os
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._as_paddle import stands_in_for_paddle
from oarlock._C import Tensor
from oarlock._nests import leaves
from oarlock.distributed import DataParallel
from oarlock.jit._export.builder import ValueTable
from oarlock.jit._export.graph import GraphMaker
from oarlock.jit._export.isolation import sandboxed
from oarlock.jit._export.methods import declared_spec, entry_of, function_of, static_methods
from oarlock.jit._export.refusal import cause_of, current_line, refusal
from oarlock.jit._export.side_effects import closure_of
from oarlock.jit._export.steps import references_in
from oarlock.jit._export.tensor_table import Stored, TensorTable, state_of
from oarlock.jit.marker import not_to_static
from oarlock.jit.translated_layer import TranslatedLayer
from oarlock.nn import Layer
from oarlock.static import InputSpec

# Options that only tune Paddle's file format.
_FORMAT_OPTIONS = ("clip_extra", "combine_params", "skip_prune_program")


def save(
    layer: Layer | Callable[..., Any],
    path: str | os.PathLike[str],
    input_spec: Sequence[Any] | None = None,
    **configs: Any,
) -> None:
    """Writes a layer or a function, with its weights, to files whose names start with ``path``.

    ``format="oarlock"`` writes ``.oarlock``, and ``format="paddle"`` Paddle's ``.json`` and
    ``.pdiparams``. The second is the default where Oarlock stands in for ``paddle``.

    ``input_spec`` has one entry per positional argument: an ``InputSpec`` or an example tensor, a
    nest of those, or any other value, which is then fixed. It defaults to that of ``to_static``,
    or else to the arguments of the last call. A layer's other static methods are saved as well,
    or with ``skip_forward=True`` alone.

    A function that cannot be saved is a RuntimeError that names the line. If that is so only in
    train mode, the loaded layer refuses ``train()`` instead. The model does not change, even while
    this runs, and a failure leaves an existing file as it was.
    """
    skips_forward = bool(configs.pop("skip_forward", False))
    if (format := configs.pop("format", None)) not in (None, "oarlock", "paddle"):
        raise ValueError(f"jit.save: format must be 'oarlock' or 'paddle', not {quote(format)}")
    if unknown := [name for name in configs if name not in _FORMAT_OPTIONS]:
        raise NotImplementedError(f"jit.save: {', '.join(unknown)} is not supported")
    if not callable(layer):
        raise TypeError(f"jit.save: expected a Layer or a function, not {type(layer).__name__}")
    if (exporter := _C.recorder()) is not None:
        exporter.refuse("calls jit.save")
    if _C.current_cast_policy() is not None:
        raise RuntimeError(
            "jit.save: a saved program holds no automatic casts. Save it outside auto_cast, and "
            "call the loaded program inside"
        )
    prefix = os.fsencode(path)
    if not os.path.basename(prefix):
        raise ValueError(f"jit.save: {path!r} names no file; give a path such as 'folder/model'")
    _write(layer, prefix, input_spec, skips_forward, format)


@not_to_static
def _write(
    target: Any,
    prefix: bytes,
    input_spec: Sequence[Any] | None,
    skips_forward: bool,
    format: str | None,
) -> None:
    maker = None
    if isinstance(target, TranslatedLayer) and input_spec is None and not skips_forward:
        definition, tensors = target._contents()
        originals = tensors
    else:
        # As in Paddle, an input_spec of empty nests selects the declared inputs that are used.
        prunes = bool(input_spec and not leaves(input_spec) and declared_spec(target))
        maker = _ProgramMaker(target, None if prunes else input_spec)
        definition, tensors = maker.contents(skips_forward)
        if prunes:
            maker.drop_unused_inputs()
        originals = maker.originals()
    program = _C.SavedProgram(json.dumps(definition, separators=(",", ":"), allow_nan=False))
    # Copies, so that another thread's write cannot come between a checksum and its bytes.
    copies = [tensor.detach().clone() for tensor in tensors]
    if format == "paddle" or (format is None and stands_in_for_paddle()):
        from oarlock.jit._paddle_format.emitter import Unsupported
        from oarlock.jit._paddle_format.file import write

        entries = zip(definition["tensors"], originals, strict=True)
        names = [e["names"][0] if e["role"] == "constant" else x.name for e, x in entries]
        try:
            return write(
                prefix,
                definition,
                program.text,
                copies,
                names,
                lambda: _examples(target, definition, maker),
            )
        except Unsupported as error:
            problem = f"jit.save: Paddle's format cannot hold {error}"
        # Paddle's tools would go on loading the program that is there.
        if format == "paddle" or _C.has_paddle_program(prefix):
            raise NotImplementedError(f"{problem}; format='oarlock' can")
        warnings.warn(
            f"{problem}, so this is a .oarlock file, which Paddle cannot load", stacklevel=1
        )
    program.save(copies, prefix)


def _examples(target: Any, definition: dict[str, Any], maker: _ProgramMaker | None) -> list[Tensor]:
    if maker is None and "inputs" in definition["eval"]:
        maker = _ProgramMaker(target, [InputSpec(**item) for item in definition["eval"]["inputs"]])
        maker.contents(skips_forward=False)
    return maker.examples() if maker else []


class _ProgramMaker:
    """Traces each method in eval mode, and then in train mode."""

    def __init__(self, target: Any, input_spec: Sequence[Any] | None) -> None:
        while isinstance(target, DataParallel):  # The program gets the keys of its state_dict.
            input_spec = declared_spec(target) if input_spec is None else input_spec
            target = target._layers
        self._target, self._input_spec = target, input_spec
        function = function_of(target)
        owner = target if isinstance(target, Layer) else getattr(function, "__self__", None)
        self._owner = owner if isinstance(owner, Layer) else None
        self._layers = _layers_named_by(function) if self._owner is None else {"": self._owner}
        self._table = TensorTable()
        self._values = ValueTable()
        self._makers: dict[str, GraphMaker] = {}
        self._graphs: dict[str, dict[str, Any]] = {}  # By method, then by mode.
        self._kept: list[Stored] = []

    def contents(self, skips_forward: bool) -> tuple[dict[str, Any], list[Tensor]]:
        with self._in_mode("eval"):
            self._table.add_state(state_of(self._layers))
            self._trace_eval(skips_forward)
        if self._owner is not None:
            with self._refusing("train", *self._makers), self._in_mode("train"):
                self._table.check_same_values()
                for name in self._makers:
                    with self._refusing("train", name):
                        self._trace(name, "train")
        methods = dict(self._graphs)
        definition = {"tensors": [s.entry() for s in self._kept], **methods.pop("forward")}
        if methods:
            definition["methods"] = methods
        return definition, [stored.tensor for stored in self._kept]

    def drop_unused_inputs(self) -> None:
        """Changes the definition that ``contents`` gave."""
        graphs = [graph for graph in self._graphs["forward"].values() if "body" in graph]
        used = set(references_in(graphs, "value"))
        keeps = [id in used for id in graphs[0]["body"]["parameters"]]
        lists = [
            items for graph in graphs for items in (graph["inputs"], graph["body"]["parameters"])
        ]
        for items in (*lists, self.examples()):
            items[:] = itertools.compress(items, keeps)

    def originals(self) -> list[Tensor]:
        """The model's own tensors, for those of ``contents``."""
        return [stored.original for stored in self._kept]

    def examples(self) -> list[Tensor]:
        """Inputs that ``forward`` accepts."""
        return (self._makers["forward"].examples or []) if "forward" in self._makers else []

    @contextlib.contextmanager
    def _in_mode(self, mode: str) -> Iterator[None]:
        parts = [] if self._owner is None else self._owner.sublayers(include_self=True)
        # A layer's own train() or eval() may freeze or rewrite its tensors.
        with sandboxed(parts, copies_tensors=any(map(_has_own_modes, parts))) as sandbox:
            self._table.sandbox = sandbox
            if self._owner is not None:
                getattr(self._owner, mode)()
            yield

    def _trace_eval(self, skips_forward: bool) -> None:
        target = self._target
        methods = static_methods(target) if isinstance(target, Layer) else {}
        if skips_forward and not methods:
            raise ValueError("jit.save: skip_forward needs a layer with other static methods")
        is_undefined = getattr(function_of(target), "__func__", None) is Layer.forward
        if skips_forward or (methods and is_undefined):
            self._graphs["forward"] = {"eval": {"refusal": "the layer has only its other methods"}}
        else:
            self._add("forward", target, self._input_spec)
        failures = {}
        for name, method in methods.items():
            try:
                self._add(name, method, None)
            except Exception as error:
                # A method may be static only for speed, as a training step is.
                if declared_spec(method) is not None or isinstance(error, MemoryError):
                    raise
                failures[name] = error
        if not self._makers:
            raise next(iter(failures.values()))
        for name, failure in failures.items():
            cause = cause_of(failure)
            self._graphs[name] = {"eval": {"refusal": cause}}
            warnings.warn(
                f"jit.save: the static method '{name}' is not saved: {cause}", stacklevel=1
            )

    def _add(self, name: str, function: Any, input_spec: Sequence[Any] | None) -> None:
        if name != "forward" and hasattr(TranslatedLayer, name):
            raise ValueError(f"jit.save: '{name}' would hide a method of the loaded layer")
        maker = GraphMaker(*entry_of(function, input_spec), self._table, self._values)
        self._trace(name, "eval", maker)
        self._makers[name] = maker

    def _trace(self, name: str, mode: str, maker: GraphMaker | None = None) -> None:
        before = state_of(self._layers)
        graph = (maker or self._makers[name]).graph()
        self._check_state_stays(before)
        modes = self._graphs.get(name, {})
        if repr(graph) != repr(modes.get("eval")):
            graphs = {**self._graphs, name: {**modes, mode: graph}}
            self._kept = self._table.kept(set(references_in(list(graphs.values()), "tensor")))
            self._graphs = graphs

    @contextlib.contextmanager
    def _refusing(self, mode: str, *names: str) -> Iterator[None]:
        """Stores the cause of a failure in place of these methods' graphs."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            for name in names:
                self._graphs[name][mode] = {"refusal": cause_of(error)}

    def _check_state_stays(self, before: dict[str, Tensor]) -> None:
        for key, tensor in state_of(self._layers).items():
            if before.get(key) is not tensor:
                source = self._values.find(tensor)
                raise refusal(
                    current_line() if source is None else source.line,
                    f"leads to a new tensor being assigned to '{key}'. Write to it in place",
                )
        for tensor in self._table.sandbox.live_tensors():
            if (source := self._values.find(tensor)) is not None:
                raise refusal(
                    source.line,
                    "makes a tensor that is put in a layer's list or dict by way of a closure or "
                    "a global. Reach the list or dict through the layer",
                )


def _has_own_modes(layer: Layer) -> bool:
    usual = (Layer.train, Layer.eval, TranslatedLayer.train)
    return any(getattr(m, "__func__", None) not in usual for m in (layer.train, layer.eval))


def _layers_named_by(function: Any) -> dict[str, Layer]:
    """The layers that a plain function reaches by a name of its closure or its module."""
    function = inspect.unwrap(function)
    if not isinstance(function, types.FunctionType):
        return {}
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    named.update(closure_of(function))
    return {name: value for name, value in named.items() if isinstance(value, Layer)}
