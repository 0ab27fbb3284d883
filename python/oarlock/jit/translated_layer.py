"""Loading a saved program as a layer. The interpreter is in src/program."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import leaves
from oarlock.base.framework import Parameter
from oarlock.base.unique_name import next_name
from oarlock.device._places import moved, place_id
from oarlock.jit._export.tensor_table import Stored
from oarlock.nn import Layer
from oarlock.regularizer import L1Decay, L2Decay
from oarlock.static import InputSpec
from oarlock.tensor._conversion import as_tensor, is_pandas


def load(path: str | os.PathLike[str], **configs: Any) -> TranslatedLayer:
    """The model that ``jit.save`` wrote, here or in Paddle, in eval mode.

    ``path`` is the name of its files without their extensions, one whole name, or a folder with one
    model. ``model_filename`` names the program in the folder ``path``. A damaged file, or one of a
    newer version, is a ValueError that names it.
    """
    model, params = configs.pop("model_filename", None), configs.pop("params_filename", None)
    if configs:
        raise NotImplementedError(f"jit.load: {', '.join(configs)} is not supported")
    if params is not None and params != f"{os.path.splitext(model or '')[0]}.pdiparams":
        raise NotImplementedError("jit.load: params_filename must be named like model_filename")
    program, tensors, names = _C.load_program(
        os.fsencode(os.path.join(path, model) if model else path)
    )
    return TranslatedLayer(program, tensors, [name.decode(errors="replace") for name in names])


def _restored(entry: dict[str, Any], tensor: Tensor) -> Tensor:
    tensor = moved(tensor, place_id(None))
    if entry["role"] == "parameter":
        tensor = parameter = Parameter(tensor, requires_grad=False)
        parameter.optimize_attr["learning_rate"] = entry.get("learning_rate", 1.0)
        parameter.need_clip = bool(entry.get("need_clip", True))
        for key, kind in (("l1_decay", L1Decay), ("l2_decay", L2Decay)):
            if key in entry:
                parameter.regularizer = kind(entry[key])
    tensor.stop_gradient = entry["stop_gradient"]
    return tensor


def _nest(structure: Any, outputs: list[Tensor]) -> Any:
    if isinstance(structure, int):
        return outputs[structure]
    ((kind, content),) = structure.items()
    if kind == "literal":
        return content
    if kind == "dict":
        return {key: _nest(item, outputs) for key, item in content.items()}
    return (list if kind == "list" else tuple)(_nest(item, outputs) for item in content)


def _bound_inputs(graph: dict[str, Any], inputs: Any, named: dict[str, Any]) -> list[Tensor]:
    given = leaves(inputs)
    for missing in graph["inputs"][len(given) :]:
        if missing["name"] not in named:
            raise TypeError(f"program: the input '{missing['name']}' is missing")
        given.append(named.pop(missing["name"]))
    if named:
        raise TypeError(f"program: there is no further input '{next(iter(named))}'")
    given = [as_tensor(x) if isinstance(x, np.ndarray) or is_pandas(x) else x for x in given]
    for x in given:
        if not isinstance(x, Tensor):
            raise TypeError(f"program: an input must be a Tensor, not {type(x).__name__}")
    return given


def _enter(layer: Layer, registry: dict[str, Any], name: str, member: Any) -> None:
    """Registers a member. It becomes an attribute too, unless that would hide something."""
    registry[name] = member
    if not hasattr(layer, name):
        vars(layer)[name] = member


class TranslatedLayer(Layer):
    """A saved model, with its parameters and buffers under the keys that they had.

    It can be trained like any layer, and gradients of any order flow through it. The static
    methods of the saved layer are its methods too.
    """

    def __init__(
        self, program: _C.SavedProgram, tensors: list[Tensor], names: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.__program = program
        self.__definition = json.loads(program.text)
        self.__constants: dict[str, Tensor] = {}
        # For each tensor, the registry that holds it and its key there: it may be replaced.
        self.__places: list[tuple[dict[str, Any], str]] = []
        for entry, tensor in zip(self.__definition["tensors"], tensors, strict=True):
            member = _restored(entry, tensor)
            places = [self.__place(path, entry["role"], member) for path in entry["names"]]
            self.__places.append(places[0])
        for tensor, name in zip(self.__tensors(), names, strict=False):
            tensor.name = next_name(name)  # As in Paddle, since optimizers go by names.
        Layer.eval(self)

    def __place(self, path: str, role: str, tensor: Tensor) -> tuple[dict[str, Any], str]:
        if role == "constant":
            self.__constants[path] = tensor
            return self.__constants, path
        *parents, name = path.split(".")
        owner: Any = self
        for parent in parents:
            if parent not in owner._sub_layers:
                _enter(owner, owner._sub_layers, parent, Layer("part"))
            owner = owner._sub_layers[parent]
        registry = owner._parameters if role == "parameter" else owner._buffers
        _enter(owner, registry, name, tensor)
        return registry, name

    def forward(self, *inputs: Any, **named: Any) -> Any:
        """Takes the tensors of ``input_spec``: flat or in their nests, or else by name."""
        return self.__run("forward", *inputs, **named)

    def train(self, mode: bool = True) -> TranslatedLayer:
        """As ``Layer.train``, but a RuntimeError with the cause if train mode was not saved."""
        if mode is True and "refusal" not in self.__definition["eval"]:
            self.__graph("forward", training=True)
        return super().train(mode)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_TranslatedLayer__definition", {}).get("methods", ()):
            return functools.partial(self.__run, name)
        return super().__getattr__(name)  # type: ignore[misc]

    def _methods(self) -> dict[str, Any]:
        """Those that were saved besides ``forward``, each with its ``input_spec``."""
        methods: dict[str, Any] = {}
        for name, modes in self.__definition.get("methods", {}).items():
            if (inputs := modes["eval"].get("inputs")) is not None:
                methods[name] = functools.partial(self.__run, name)
                methods[name].input_spec = [InputSpec(**item) for item in inputs]
        return methods

    def __graph(self, method: str, training: bool) -> dict[str, Any]:
        self.__program.check(method, training)
        modes = self.__definition if method == "forward" else self.__definition["methods"][method]
        return modes["train" if training and "train" in modes else "eval"]

    def __run(self, method: str, /, *inputs: Any, **named: Any) -> Any:
        graph = self.__graph(method, self.training)
        is_plain = (
            not named and len(inputs) == len(graph["inputs"]) and _C.are_plain_tensors(inputs)
        )
        given = list(inputs) if is_plain else _bound_inputs(graph, inputs, named)
        run = functools.partial(self.__program.run, method, self.training)
        if (exporter := _C.recorder()) is None:
            outputs = run(self.__tensors(), given)
        else:
            names = (entry["names"][0] for entry in self.__definition["tensors"])
            tensors = dict(zip(names, self.__tensors(), strict=True))
            outputs = exporter.program(run, graph, tensors, given)
        return _nest(graph["structure"], outputs)

    def __tensors(self) -> list[Tensor]:
        return [registry[name] for registry, name in self.__places]

    def _contents(self) -> tuple[dict[str, Any], list[Tensor]]:
        """The program and its tensors as they are now, for saving."""
        tensors = self.__tensors()
        entries = [
            {
                **Stored(tensor, tensor, old["names"], old["role"]).entry(),
                "shape": old["shape"],
                "dtype": old["dtype"],
            }
            for old, tensor in zip(self.__definition["tensors"], tensors, strict=True)
        ]
        return {**self.__definition, "tensors": entries}, tensors
