"""Predictors. The program and its passes are in src/program."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from oarlock import _C
from oarlock.inference._config import Config
from oarlock.inference._handles import Tensor
from oarlock.version import full_version


def _handle(handles: dict[str, Tensor], kind: str, name: str) -> Tensor:
    if name not in handles:
        raise ValueError(f"the model has no {kind} {name!r}; its {kind}s are {list(handles)}")
    return handles[name]


class Predictor:
    """A loaded model. Each thread needs its own handles, so give each a ``clone``."""

    def __init__(self, config: Config) -> None:
        if not isinstance(config, Config):
            raise TypeError(f"create_predictor: expected a Config, not {type(config).__name__}")
        self._program = config._load()
        self._threads = config._threads
        self._make_handles()

    def _make_handles(self) -> None:
        self._inputs = {name: Tensor(name, dtype) for name, dtype, _ in self._program.inputs}
        self._output_names: list[str] = self._program.output_names
        self._outputs = {name: Tensor(name) for name in self._output_names}

    def get_input_names(self) -> list[str]:
        """In the order in which ``run`` takes a list."""
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        """In the order in which ``run`` returns a list."""
        return list(self._output_names)

    def get_input_handle(self, name: str) -> Tensor:
        """Where ``run()`` reads that input."""
        return _handle(self._inputs, "input", name)

    def get_output_handle(self, name: str) -> Tensor:
        """Where ``run()`` leaves that output."""
        return _handle(self._outputs, "output", name)

    def run(self, inputs: Sequence[_C.Tensor] | None = None) -> list[_C.Tensor] | None:
        """Runs on the handles, or else on a list of tensors, for which it returns one.

        Tensors that are named after the inputs may come in any order.
        """
        if inputs is not None:
            return self._program.run(self._in_order(inputs), self._threads)
        for handle in self._outputs.values():
            handle._values = None
        given = [handle._tensor() for handle in self._inputs.values()]
        results = self._program.run(given, self._threads)
        for name, result in zip(self._output_names, results, strict=True):
            self._outputs[name]._values = result
        return None

    def _in_order(self, inputs: Sequence[_C.Tensor]) -> list[_C.Tensor]:
        if not isinstance(inputs, list | tuple) or not all(
            isinstance(x, _C.Tensor) for x in inputs
        ):
            raise TypeError("run: expected a list of Tensors; handles take NumPy arrays")
        if len(inputs) == len(self._inputs) > 1:
            named = {x.name: x for x in inputs}
            if named.keys() == self._inputs.keys():
                return [named[name] for name in self._inputs]
        return list(inputs)

    def clone(self) -> Predictor:
        """A predictor with the same weights, and handles of its own."""
        twin = copy.copy(self)
        twin._make_handles()
        return twin

    def clear_intermediate_tensor(self) -> None:
        """Does nothing, since a run keeps none."""

    def try_shrink_memory(self) -> int:
        """Returns the allocator's cached memory to the system, and says how many bytes that was."""
        cached: int = _C.memory_stats()["cached_bytes"]
        _C.empty_cache()
        return cached


class PredictorPool:
    """``size`` predictors that share one model's weights."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ValueError(f"PredictorPool: size={size} is less than 1")
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        """One of them, counted from 0."""
        if not 0 <= index < len(self._predictors):
            raise IndexError(
                f"retrieve: a pool of {len(self._predictors)} has no predictor {index}"
            )
        return self._predictors[index]


def create_predictor(config: Config) -> Predictor:
    """Loads the model. All that it needs and Oarlock lacks is listed in one error."""
    return Predictor(config)


def get_version() -> str:
    """The version of Paddle whose interface this is, and Oarlock's."""
    return f"version: {full_version}\noarlock: {_C.__version__}\n"
