"""The tensors that a program stores, and the model that it must leave as it was."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._parameter import Parameter
from oarlock.jit._save_refusal import Line, refusal
from oarlock.nn import Layer


def dtype_name(dtype: Any) -> str:
    return _C.to_dtype(dtype).name.lower()


def parameter_options(tensor: Tensor) -> dict[str, Any]:
    """How optimizers are to treat a parameter, where that is not the default."""
    if not isinstance(tensor, Parameter):
        return {}
    options: dict[str, Any] = {}
    if (rate := tensor.optimize_attr.get("learning_rate", 1.0)) != 1.0:
        options["learning_rate"] = float(rate)
    if not tensor.need_clip:
        options["need_clip"] = False
    if tensor.regularizer is not None:
        options[f"l{tensor.regularizer._order}_decay"] = tensor.regularizer._coeff
    return options


@dataclass
class Stored:
    tensor: Tensor
    names: list[str]
    role: str
    first_use: Line | None = None
    is_written: bool = False

    def entry(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "role": self.role,
            "stop_gradient": self.tensor.stop_gradient,
            "shape": list(self.tensor.shape),
            "dtype": dtype_name(self.tensor.dtype),
            **parameter_options(self.tensor),
        }


class TensorTable:
    """The state of the layers under their keys, and whatever else the function is seen to read."""

    def __init__(self, layers: Mapping[str, Layer]) -> None:
        self._by_identity: dict[int, Stored] = {}
        self._literals: dict[tuple[Any, ...], Stored] = {}
        self._roots = set()
        self._serials = itertools.count()
        self.state = state_of(layers)
        self.attributes = attributes_of(layers)
        for key, tensor in self.state.items():
            role = "parameter" if isinstance(tensor, Parameter) else "buffer"
            self._by_identity.setdefault(id(tensor), Stored(tensor, [], role)).names.append(key)
            self._roots.add(key.partition(".")[0])

    def find(self, tensor: Tensor) -> Stored:
        if id(tensor) not in self._by_identity:
            is_trained = isinstance(tensor, Parameter) or not tensor.stop_gradient
            self._by_identity[id(tensor)] = self._new(tensor, is_trained)
        return self._by_identity[id(tensor)]

    def literal(self, tensor: Tensor) -> Stored:
        """For data that the function turns into a tensor. Equal data gets the same entry."""
        key = (tensor.dtype, tuple(tensor.shape), tensor.numpy().tobytes())
        if key not in self._literals:
            self._literals[key] = self._new(tensor.clone(), is_trained=False)
        return self._literals[key]

    def _new(self, tensor: Tensor, is_trained: bool) -> Stored:
        role = "parameter" if is_trained else "constant"
        names = (f"{role}_{serial}" for serial in self._serials)
        return Stored(tensor, [next(name for name in names if name not in self._roots)], role)

    def kept(self, used_names: set[str]) -> list[Stored]:
        everything = (*self._by_identity.values(), *self._literals.values())
        kept = [s for s in everything if s.names[0] in used_names or s.names[0] in self.state]
        _check_apart(kept)
        return kept


def _check_apart(kept: list[Stored]) -> None:
    """Tensors are loaded apart, so a change to one would no longer reach the other."""
    used = [(stored, stored.first_use) for stored in kept if stored.first_use is not None]
    for changing in (s for s in kept if s.is_written or s.role == "parameter"):
        for other, line in used:
            if other is not changing and _C.may_share_memory(other.tensor, changing.tensor):
                raise refusal(
                    line,
                    f"uses '{other.names[0]}', which shares its memory with '{changing.names[0]}'. "
                    "Use one tensor for both, or take the view inside the function",
                )


def state_of(layers: Mapping[str, Layer]) -> dict[str, Tensor]:
    state: dict[str, Tensor] = {}
    for name, layer in layers.items():
        Layer.state_dict(layer, state, structured_name_prefix=name and f"{name}.", use_hook=False)
    return state


def attributes_of(layers: Mapping[str, Layer]) -> list[dict[str, Any]]:
    return [vars(part) for layer in layers.values() for part in layer.sublayers(True)]


@contextlib.contextmanager
def attributes_restored(layers: Mapping[str, Layer]) -> Iterator[None]:
    """Undoes changes to the attributes of the layers, and to the containers among those."""
    scopes = attributes_of(layers)
    inner = [v for scope in scopes for v in scope.values() if isinstance(v, (list, dict, set))]
    snapshots = [(container, copy.copy(container)) for container in (*scopes, *inner)]
    # A layer's own train() may freeze some.
    frozen = [(p, p.stop_gradient) for layer in layers.values() for p in layer.parameters()]
    try:
        yield
    finally:
        for parameter, stop_gradient in frozen:
            parameter.stop_gradient = stop_gradient
        for container, contents in snapshots:
            _refill(container, contents)
        _C.advance_program_epoch()


def _refill(container: Any, contents: Any) -> None:
    def items(of: Any) -> list[int]:
        return [id(item) for item in ((*of, *of.values()) if isinstance(of, dict) else of)]

    if items(container) != items(contents):
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(contents)
