"""Reads a pickle without letting it choose what runs.

A file can refer only to the names in ``STAND_INS``, and gets our stand-in for each instead of the
real thing. That goes for NumPy too, whose constructors can be made to treat bytes as pointers.
"""

from __future__ import annotations

import pickle
import re
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from oarlock._pickle_scan import check_pickle

ARRAY_KINDS = "biufcSU"


class NotData(ValueError):
    """The file may be sound, but Python's own loader would let it run code."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is not allowed: a checkpoint may hold only data. If you trust where the file "
            "came from, pass trusted=True, which lets it run any code"
        )


class PickledDType:
    """What ``numpy.dtype`` builds: a number or string type, never one that holds objects."""

    def __init__(self, code: str, *flags: object) -> None:
        if not re.fullmatch(rf"[{ARRAY_KINDS}]\d+", code):
            raise NotData(f"an array of dtype {code!r}")
        self.value = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = self.value.newbyteorder(state[1])


class PickledArray:
    """What NumPy's ``_reconstruct`` builds: it is created empty, and then given its contents."""

    value: np.ndarray
    __hash__ = None  # type: ignore[assignment]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran_order, data = state
        self.value = _elements(dtype, data).reshape(shape, order="F" if fortran_order else "C")


def _elements(dtype: PickledDType, data: bytes | str) -> np.ndarray:
    if not isinstance(dtype, PickledDType):
        raise ValueError("an array has no dtype")
    raw = data.encode("latin1") if isinstance(data, str) else data
    if dtype.value.kind == "b":  # Kernels count on every bool being 0 or 1.
        return np.frombuffer(raw, np.uint8) != 0
    return np.frombuffer(raw, dtype.value).astype(dtype.value.newbyteorder("="))


def _scalar(dtype: PickledDType, data: bytes | str) -> np.generic:
    (value,) = _elements(dtype, data)
    return value


def _latin1_bytes(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise ValueError(f"the encoding {encoding!r} is not allowed")
    return text.encode("latin1")


def _static_graph_data(expression: str, variables: dict[str, Any]) -> Any:
    # Paddle spells a static-graph tensor as eval("data", {"data": array}).
    if expression != "data":
        raise NotData("builtins.eval")
    return variables["data"]


def _not_callable(*arguments: object) -> None:
    raise ValueError("calling numpy.ndarray is not allowed")


_BUILTINS: dict[str, Callable[..., Any]] = {
    "bytes": lambda: b"",
    "complex": complex,
    "eval": _static_graph_data,
    "frozenset": frozenset,
    "set": set,
    "tuple": tuple,
}
_MULTIARRAY: dict[str, Callable[..., Any]] = {
    "_reconstruct": lambda *arguments: PickledArray(),
    "scalar": _scalar,
}
STAND_INS: dict[str, dict[str, Callable[..., Any]]] = {
    "__builtin__": _BUILTINS,
    "_codecs": {"encode": _latin1_bytes},
    "builtins": _BUILTINS,
    "collections": {"OrderedDict": OrderedDict},
    "numpy": {"dtype": PickledDType, "ndarray": _not_callable},
    "numpy._core.multiarray": _MULTIARRAY,
    "numpy.core.multiarray": _MULTIARRAY,
    "paddle.framework.io_utils": {"_reconstruct_dense_tensor_data": lambda data: data},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = STAND_INS.get(module, {}).get(name)
        if stand_in is None:
            raise NotData(f"{module}.{name}")
        # A pickle can set attributes on whatever it is handed, so it gets a throwaway.
        return lambda *arguments: stand_in(*arguments)


def substitute(tree: Any, convert: Callable[[Any], Any]) -> Any:
    """Rebuilds nested dicts, lists and tuples with ``convert`` applied from the top down.

    Whatever ``convert`` replaces is not entered, nor is a subclass of the user's. Containers that
    were shared stay shared.
    """
    rebuilt: dict[int, Any] = {}

    def visit(node: Any) -> Any:
        converted = convert(node)
        if converted is not node or type(node) not in (dict, OrderedDict, list, tuple):
            return converted
        if id(node) not in rebuilt:
            if isinstance(node, dict):
                rebuilt[id(node)] = type(node)((key, visit(item)) for key, item in node.items())
            else:
                rebuilt[id(node)] = type(node)(visit(item) for item in node)
        return rebuilt[id(node)]

    return visit(tree)


def unpickle_data(stream: IO[bytes]) -> Any:
    """The containers, numbers, strings and NumPy arrays of the pickle that starts here."""

    def finish(node: Any) -> Any:
        if callable(node):
            raise NotData("a class or function")
        return node.value if isinstance(node, PickledArray | PickledDType) else node

    check_pickle(stream)
    return substitute(_Unpickler(stream, encoding="latin1").load(), finish)
