"""The tensors that a program stores."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.base.framework import Parameter
from oarlock.jit._export.refusal import Line, Refusal, refusal
from oarlock.jit._export.sandbox import Sandbox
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
    # A user's regularizer is code, which the file cannot hold.
    if tensor.regularizer is not None and not _C.is_overridden(tensor.regularizer):
        options[f"l{tensor.regularizer._order}_decay"] = tensor.regularizer._coeff
    return options


@dataclass
class Stored:
    tensor: Tensor
    original: Tensor  # The model's own, if `tensor` is a private copy.
    names: list[str]
    role: str
    first_use: Line | None = None
    is_written: bool = False

    def entry(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "role": self.role,
            "stop_gradient": self.original.stop_gradient or not self.original.is_leaf,
            "shape": list(self.tensor.shape),
            "dtype": dtype_name(self.tensor.dtype),
            **parameter_options(self.original),
        }


class TensorTable:
    """The layers' state under its keys, and any other tensor that the function reads."""

    sandbox: Sandbox  # The sandbox of the mode that is being traced.

    def __init__(self) -> None:
        self._by_identity: dict[int, Stored] = {}
        self._literals: dict[tuple[Any, ...], Stored] = {}
        self._keys: set[str] = set()
        self._serials = itertools.count()

    def add_state(self, state: Mapping[str, Tensor]) -> None:
        self._keys.update(state)
        for key, tensor in state.items():
            original = self.sandbox.original(tensor)
            role = "parameter" if isinstance(tensor, Parameter) else "buffer"
            stored = self._by_identity.setdefault(id(original), Stored(tensor, original, [], role))
            stored.names.append(key)

    def find(self, tensor: Tensor) -> Stored:
        original = self.sandbox.original(tensor)
        if id(original) not in self._by_identity:
            is_trained = isinstance(tensor, Parameter) or not tensor.stop_gradient
            self._by_identity[id(original)] = self._new(original, is_trained)
        return self._by_identity[id(original)]

    def is_buffer(self, tensor: Tensor) -> bool:
        stored = self._by_identity.get(id(self.sandbox.original(tensor)))
        return stored is not None and stored.role == "buffer"

    def check_same_values(self) -> None:
        """The modes share one set of tensors in the file."""
        for stored in self._by_identity.values():
            if stored.first_use is not None and not stored.original.is_leaf:
                raise Refusal(f"training would leave the computed buffer '{stored.names[0]}' stale")
            now = self.sandbox.private(stored.original)
            if now is not stored.tensor and _contents(now) != _contents(stored.tensor):
                raise Refusal(f"train() and eval() give '{stored.names[0]}' different values")

    def literal(self, tensor: Tensor) -> Stored:
        """For data that the function turns into a tensor. Equal data gets the same entry."""
        key = _contents(tensor)
        if key not in self._literals:
            self._literals[key] = self._new(tensor.clone(), is_trained=False)
        return self._literals[key]

    def _new(self, tensor: Tensor, is_trained: bool) -> Stored:
        role = "parameter" if is_trained else "constant"
        names = (f"{role}_{serial}" for serial in self._serials)
        roots = {key.partition(".")[0] for key in self._keys}
        name = next(name for name in names if name not in roots)
        return Stored(self.sandbox.private(tensor), tensor, [name], role)

    def kept(self, used_names: set[str]) -> list[Stored]:
        everything = (*self._by_identity.values(), *self._literals.values())
        kept = [s for s in everything if s.names[0] in used_names or s.names[0] in self._keys]
        _check_no_aliases(kept)
        return kept


def _contents(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.dtype, tuple(tensor.shape), tensor.numpy().tobytes()


def _check_no_aliases(kept: list[Stored]) -> None:
    """Loading gives each tensor its own memory, so a write would no longer reach an alias."""
    used = [(stored, stored.first_use) for stored in kept if stored.first_use is not None]
    for changing in (s for s in kept if s.is_written or s.role == "parameter"):
        for other, line in used:
            if other is not changing and _C.may_share_memory(other.original, changing.original):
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
