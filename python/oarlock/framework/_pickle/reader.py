"""Reads a pickle without letting it choose what runs.

A file can refer only to the names in ``STAND_INS``, and gets our stand-in for each instead of the
real thing. That goes for NumPy too, whose constructors can be made to treat bytes as pointers.
"""

from __future__ import annotations

import argparse
import copy
import datetime
import operator
import pathlib
import pickle
import sys
import types
import zlib
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import Size
from oarlock.device._generator import GeneratorState
from oarlock.framework._pickle.arrays import NotData, StoredArray, StoredDType, checked_shape
from oarlock.framework._pickle.machine import (
    NAMESPACES,
    Budget,
    Machine,
    Placeholder,
    Span,
    resolved,
)
from oarlock.tensor.creation import to_tensor

# Paddle pickles a dtype as its number.
DTYPE_NUMBERS = {
    _C.to_dtype(name): number
    for name, number in {
        "bool": 1,
        "uint8": 2,
        "int8": 3,
        "int16": 5,
        "int32": 7,
        "int64": 9,
        "float32": 10,
        "float64": 11,
        "complex64": 12,
        "complex128": 13,
        "float16": 15,
        "bfloat16": 16,
    }.items()
}


_NUMPY_NUMBERS = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8")
# Classes that a file may hold as values, as a defaultdict's factory or a setting's type.
_KEPT_CLASSES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, int, float, str, list, dict, set, tuple)},
    **{"long": int, "unicode": str, "Counter": Counter, "OrderedDict": OrderedDict},
    **{name: getattr(np, name) for name in _NUMPY_NUMBERS},
}


class _Global(Placeholder):
    """A class or function that the file names. Calling it calls its stand-in."""

    def __init__(self, name: str, stand_in: Any) -> None:
        self._name, self.stand_in = name, stand_in

    def value(self) -> Any:
        if self._name not in _KEPT_CLASSES:
            raise NotData("a class or function")
        return _KEPT_CLASSES[self._name]


class _Attribute(Placeholder):
    """An attribute of a pickled parameter. As in Paddle, a loaded tensor has none of them."""

    def value(self) -> Any:
        raise NotData("a regularizer")


class _PaddleDType(Placeholder):
    """``paddle.dtype(number)``. Paddle's own files give the number afterwards, as the state."""

    def __new__(cls, number: int | None = None) -> Any:
        made = super().__new__(cls)
        if number is None:
            return made
        made.__setstate__(number)
        return made.value()

    def __setstate__(self, state: Any) -> None:
        found = [dtype for dtype, number in DTYPE_NUMBERS.items() if number == state]
        if not found:
            raise ValueError("it names a dtype that Oarlock lacks")
        self._dtype = found[0]

    def value(self) -> Any:
        return self._dtype


class _PaddleSize(Placeholder):
    """Paddle's ``Tensor.size``: an integer, with the shape as its state."""

    def __new__(cls, count: int = 0) -> _PaddleSize:
        made = super().__new__(cls)
        made._count = operator.index(count)
        return made

    _count: int

    def value(self) -> int:
        return self._count


class _PaddleGeneratorState(Placeholder):
    """Its state is a device, the seed, an offset, and the text of a Mersenne twister."""

    _state = GeneratorState()

    def __setstate__(self, state: Any) -> None:
        _device, seed, draws, twister = state
        if type(twister) is not list or len(twister) > 1 << 13:
            raise ValueError("a generator's state is not Paddle's")
        # Paddle's stream cannot be continued. Ours starts at a point that depends on it, so that a
        # resumed run does not repeat the draws of its first steps.
        jump = zlib.crc32(bytes(twister)) << 31
        self._state = GeneratorState(seed, operator.index(draws) ^ jump)

    def value(self) -> GeneratorState:
        return self._state


_TRAINER_MODULE = "paddleformers.trainer.trainer_callback"


class _TrainerState(Placeholder):
    """A dataclass of numbers that PaddleFormers loads to resume. None of its code runs."""

    _fields: Any = None
    _made: Any = None

    def __setstate__(self, state: Any) -> None:
        self._fields = state

    def value(self) -> Any:
        if self._made is None:
            kind = getattr(sys.modules.get(_TRAINER_MODULE), "TrainerState", None)
            if kind is None or type(self._fields) is not dict:
                raise NotData(f"{_TRAINER_MODULE}.TrainerState")
            fields = substitute(self._fields, resolved)
            self._made = object.__new__(kind)
            vars(self._made).update(
                {name: fields[name] for name in kind.__dataclass_fields__ if name in fields}
            )
        return self._made


def _new_generator_state(kind: Any) -> _PaddleGeneratorState:
    if getattr(kind, "stand_in", None) is not _PaddleGeneratorState:
        raise NotData("copyreg.__newobj__")
    return _PaddleGeneratorState()


def _of_plain_values(function: Callable[..., Any]) -> Callable[..., Any]:
    plain = (int, float, str, bytes, type(None), datetime.timedelta, datetime.timezone)

    def call(*arguments: Any) -> Any:
        values = [resolved(argument) for argument in arguments]
        if not all(isinstance(value, plain) for value in values):
            raise ValueError(f"a {function.__name__} is made from more than numbers and strings")
        return function(*values)

    return call


def _latin1_bytes(text: str | Span, encoding: str) -> bytes | Span:
    if encoding != "latin1":
        raise ValueError("an encoding other than latin1 is not allowed")
    if isinstance(text, Span):
        return Span(text.stream, text.start, text.size, bytes, text.encoding)
    return text.encode("latin1")


def _static_graph_data(expression: str, variables: dict[str, Any]) -> Any:
    # Paddle spells a static-graph tensor as eval("data", {"data": array}).
    if expression != "data":
        raise NotData("builtins.eval")
    return variables["data"]


def _not_callable(*arguments: object) -> None:
    raise ValueError("calling numpy.ndarray or a plain class is not allowed")


def _deque(items: Any = (), maxlen: int | None = None) -> deque[Any]:
    if type(items) not in (list, tuple) or items:  # Pickle appends them afterwards.
        raise ValueError("a deque must start empty")
    return deque(maxlen=maxlen)


def _tuple(items: Any = ()) -> tuple[Any, ...]:
    if not isinstance(items, list | tuple):
        raise ValueError(f"a tuple is made from a {type(items).__name__}")
    return tuple(items)


def _tensor(array: Any, stop_gradient: Any) -> Tensor:
    if not isinstance(array, StoredArray | np.ndarray):
        raise ValueError("a tensor has no data")
    tensor = array.tensor() if isinstance(array, StoredArray) else to_tensor(array)
    tensor.stop_gradient = bool(stop_gradient)
    return tensor


def _parameter(kind: object, tensor: Any, name: Any, trainable: Any) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise ValueError("a parameter has no data")
    tensor.name, tensor.stop_gradient = resolved(name), not trainable
    return tensor


def _from_buffer(
    array: StoredArray, data: Any, dtype: Any, shape: Any, order: str, axes: Any = None
) -> Any:
    array.__setstate__((1, shape, dtype, order == "F", data))
    if order == "K" and axes is not None:
        array.transpose(checked_shape(axes))
    return array


def _scalar(array: StoredArray, dtype: Any, data: Any) -> Any:
    return _from_buffer(array, data, dtype, (), "C").value()[()]


def _reconstruct(array: StoredArray, *arguments: object) -> StoredArray:
    return array


_BUILTINS = {
    **dict.fromkeys(("bool", "dict", "float", "list", "str", "unicode"), _not_callable),
    "bytes": lambda: b"",
    "complex": _of_plain_values(complex),
    "eval": _static_graph_data,
    "frozenset": frozenset,
    "int": _of_plain_values(int),
    "long": _of_plain_values(int),
    "set": set,
    "slice": _of_plain_values(slice),
    "tuple": _tuple,
}
_MULTIARRAY = {"_reconstruct": _reconstruct, "scalar": _scalar}
_PATHLIB = {"PosixPath": _of_plain_values(pathlib.PosixPath)}
_TENSOR = {"to_tensor": lambda array, dtype, place, stops: _tensor(array, stops)}
_PARAMETER = {"Parameter": None, "_restore": _parameter}
STAND_INS: dict[str, dict[str, Any]] = {
    "__builtin__": _BUILTINS,
    "_codecs": {"encode": _latin1_bytes},
    "argparse": {"Namespace": lambda: argparse.Namespace()},
    "builtins": _BUILTINS,
    "collections": {
        "Counter": Counter,
        "OrderedDict": OrderedDict,
        "defaultdict": lambda factory=None: defaultdict(resolved(factory)),
        "deque": _deque,
    },
    "copyreg": {"__newobj__": _new_generator_state},
    "datetime": {
        name: _of_plain_values(getattr(datetime, name))
        for name in ("date", "datetime", "time", "timedelta", "timezone")
    },
    "numpy": {"dtype": StoredDType, **dict.fromkeys(("ndarray", *_NUMPY_NUMBERS), _not_callable)},
    "numpy._core.multiarray": _MULTIARRAY,
    "numpy._core.numeric": {"_frombuffer": _from_buffer},
    "numpy.core.multiarray": _MULTIARRAY,
    "numpy.core.numeric": {"_frombuffer": _from_buffer},
    "oarlock._C": {dtype.__reduce__(): dtype for dtype in DTYPE_NUMBERS},
    "oarlock._conversion": _TENSOR,  # Version 0.1.0 wrote this name and the next.
    "oarlock._parameter": _PARAMETER,
    "oarlock._typing": {"Size": lambda: []},
    "oarlock.base.framework": _PARAMETER,
    "oarlock.device._generator": {"GeneratorState": _of_plain_values(GeneratorState)},
    "oarlock.regularizer": {"L1Decay": _Attribute, "L2Decay": _Attribute},
    "oarlock.tensor.creation": _TENSOR,
    "paddle": {"dtype": _PaddleDType},
    "paddle.base.dygraph.math_op_patch": {
        "TensorSize": _PaddleSize,
        "_rebuild_tensor": lambda array, dtype, place, trains: _tensor(array, not trains),
    },
    "paddle.base.libpaddle": {
        "GeneratorState": _PaddleGeneratorState,
        "Size": lambda sizes: Size(checked_shape(sizes)),
    },
    "paddle.framework.io_utils": {"_reconstruct_dense_tensor_data": lambda data: data},
    _TRAINER_MODULE: {"TrainerState": _TrainerState},
    "pathlib": _PATHLIB,
    "pathlib._local": _PATHLIB,
    "types": {"SimpleNamespace": lambda: types.SimpleNamespace()},
}


class _Unpickler(Machine):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self._memory = Budget(self.size, 1 << 28)

    def find_class(self, module: str, name: str) -> Any:
        if name not in STAND_INS.get(module, {}):
            raise NotData(f"{module}.{name}")
        stand_in = STAND_INS[module][name]
        return stand_in if isinstance(stand_in, _C.dtype) else _Global(name, stand_in)

    def call(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        if not isinstance(function, _Global):
            raise ValueError(f"it calls a {type(function).__name__}")
        if function.stand_in in (set, frozenset, Counter, OrderedDict):
            return self.collection(function.stand_in, *arguments)
        if function.stand_in in (_reconstruct, _scalar, _from_buffer):
            arguments = (StoredArray(self._memory), *arguments)
        return function.stand_in(*arguments)


class _TrustingUnpickler(pickle.Unpickler):
    """Only Paddle's names get stand-ins, since Paddle need not be installed."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "paddle" and name in STAND_INS.get(module, {}):
            return STAND_INS[module][name]
        return super().find_class(module, name)


_CONTAINERS = frozenset({dict, OrderedDict, Counter, list, tuple})
OPAQUE_CONTAINERS = frozenset({defaultdict, deque, *NAMESPACES})  # Paddle does not enter these.


def substitute(node: Any, convert: Callable[[Any], Any], done: dict[int, Any] | None = None) -> Any:
    """Rebuilds nested dicts, lists and tuples with ``convert`` applied from the top down.

    Whatever ``convert`` replaces is not entered, nor is a subclass of the user's. Containers that
    were shared stay shared. ``OPAQUE_CONTAINERS`` are changed in place.
    """
    converted = convert(node)
    if converted is not node or not (type(node) in _CONTAINERS or type(node) in OPAQUE_CONTAINERS):
        return converted
    done = {} if done is None else done
    if id(node) not in done and type(node) in OPAQUE_CONTAINERS:
        done[id(node)] = node
        if type(node) is deque:
            node.extend([substitute(node.popleft(), convert, done) for _ in range(len(node))])
        else:
            items = node if type(node) is defaultdict else vars(node)
            for key, item in list(items.items()):
                items[key] = substitute(item, convert, done)
    if id(node) not in done:
        done[id(node)] = None
        if isinstance(node, dict):
            twin = copy.copy(node)
            for key, item in node.items():
                twin[key] = substitute(item, convert, done)
        else:
            twin = type(node)([substitute(item, convert, done) for item in node])
        done[id(node)] = twin
        done[~id(node)] = node  # Keeps the original alive, so that its id is not reused.
    if done[id(node)] is None:  # The container holds itself.
        raise RecursionError
    return done[id(node)]


def unpickle(stream: IO[bytes], trusted: bool) -> Any:
    """The pickle that starts here. Unless it is trusted, its arrays are ``StoredArray``s."""
    unpickler = _TrustingUnpickler(stream, encoding="latin1") if trusted else _Unpickler(stream)
    return substitute(
        unpickler.load(), lambda node: node if isinstance(node, StoredArray) else resolved(node)
    )


def unpickle_data(stream: IO[bytes]) -> Any:
    """The containers, numbers, strings and NumPy arrays of the pickle that starts here."""
    return substitute(_Unpickler(stream).load(), resolved)
