"""Parameters, flags and the mode of execution."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor, alias
from oarlock._compat.flags import INERT_FLAGS, get_inert_flag, set_inert_flag
from oarlock.autograd._debugging import (
    backward_vlog_guard,
    capture_backward_subgraph_guard,
    vlog_guard,
)
from oarlock.base._model_names import add_parameter
from oarlock.base.unique_name import next_name
from oarlock.device import is_compiled_with_cuda, is_compiled_with_rocm
from oarlock.regularizer import WeightDecayRegularizer

__all__ = [
    "EagerParamBase",
    "Parameter",
    "backward_vlog_guard",
    "capture_backward_subgraph_guard",
    "disable_signal_handler",
    "get_flags",
    "in_dygraph_mode",
    "in_dynamic_mode",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "set_flags",
    "vlog_guard",
]


class Parameter(Tensor):
    """A tensor that a Layer registers when it is assigned to an attribute.

    It shares the memory of ``data``, but not its history.
    """

    optimize_attr: dict[str, float]
    regularizer: WeightDecayRegularizer | None = None
    _persistable = True
    need_clip = True
    do_model_average = True
    is_distributed = False  # Whether other ranks hold other parts of it, along `split_axis`.
    split_axis: int | None = None
    _init_func: Callable[[Parameter], None] | None = None  # Set under LazyGuard.

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Parameter:
        parameter = super().__new__(cls, _C.zeros([0]) if data is None else data)
        add_parameter(parameter)
        return parameter

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        self.stop_gradient = not requires_grad
        self.name = next_name("parameter")
        self.optimize_attr = {"learning_rate": 1.0}

    @classmethod
    def from_tensor(cls, tensor: Tensor, trainable: bool = True) -> Parameter:
        """A parameter with a copy of the tensor's values."""
        return cls(alias(tensor).clone(), trainable)

    def initialize(self) -> None:
        """Gives a parameter that was made under ``LazyGuard`` its starting values."""
        if self._init_func is None:
            raise AssertionError(f"{self.name} has no initializer waiting to run")
        self._init_func(self)
        self._init_func = None

    def _is_initialized(self) -> bool:
        return (self._init_func is None or self.inplace_version > 0) and super()._is_initialized()

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        # Optimizers key their state by name, so the copy needs one of its own.
        name = self.name + next_name("_deepcopy")
        twin = memo[id(self)] = _restore(type(self), alias(self).clone(), name, self.trainable)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), alias(self), self.name, self.trainable), vars(self)


def _restore(cls: type[Parameter], data: Tensor, name: str, trainable: bool) -> Parameter:
    parameter = Parameter.__new__(cls, data)
    parameter.name = name
    parameter.trainable = trainable
    return parameter


EagerParamBase = Parameter


def in_dygraph_mode() -> bool:
    """True: even a static function runs its Python eagerly."""
    return True


_TEXT_FLAGS = _C.text_flag_names()


def _get_flag(name: str) -> Any:
    if name in INERT_FLAGS:
        return get_inert_flag(name)
    return os.fsdecode(_C.get_text_flag(name)) if name in _TEXT_FLAGS else _C.get_flag(name)


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The values of one or several flags, by their full names such as ``FLAGS_use_onednn``."""
    if not isinstance(flags, (str, list, tuple)):
        raise TypeError(f"get_flags takes a name or a list of names, not {type(flags).__name__}")
    return {name: _get_flag(name) for name in ([flags] if isinstance(flags, str) else flags)}


def set_flags(flags: dict[str, Any]) -> None:
    """Sets flags by their full names. An environment variable gives a flag's starting value."""
    if not isinstance(flags, dict):
        raise TypeError(f"set_flags takes a dict, not {type(flags).__name__}")
    for name, value in flags.items():
        present = _get_flag(name)
        if isinstance(present, str):
            if not isinstance(value, (str, os.PathLike)):
                raise TypeError(f"set_flags: {name} takes a string, not {value!r}")
        elif isinstance(present, float):
            if not isinstance(value, (int, float)):
                raise TypeError(f"set_flags: {name} takes a number, not {value!r}")
        elif not isinstance(value, int):
            raise TypeError(f"set_flags: {name} takes a bool or an integer, not {value!r}")
    for name, value in flags.items():
        if name in INERT_FLAGS:
            set_inert_flag(name, value)
        elif name in _TEXT_FLAGS:
            _C.set_text_flag(name, value)
        else:
            _C.set_flag(name, value)


in_dynamic_mode = in_dygraph_mode


def disable_signal_handler() -> None:
    """Leaves signals to Python, as they are anyway."""
