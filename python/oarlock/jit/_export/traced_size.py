"""The numbers that ``x.shape`` holds while a function is traced."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._typing import Size

_ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
}
# Each relation, and its opposite.
_RELATIONS = {
    "eq": ("==", "!="),
    "ne": ("!=", "=="),
    "lt": ("<", ">="),
    "le": ("<=", ">"),
    "gt": (">", "<="),
    "ge": (">=", "<"),
}
_ON_PLAIN_INTEGERS = ["and", "or", "xor", "lshift", "rshift"]


class TracedSize:
    """A symbolic size: arithmetic becomes steps of the program, and a comparison a guard.

    ``isinstance`` takes it for an int or a float. It subclasses neither, since C code could then
    read its value without the exporter noticing.
    """

    size = 1  # The bindings read it as they do one of NumPy's scalars.

    def __init__(self, value: float, source: Any) -> None:
        self.value = value
        self.source = source

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def tolist(self) -> Any:
        """The plain number. The bindings ask for it by this name, as they do of NumPy's."""
        if (exporter := _C.recorder()) is not None:
            exporter.specialize(self)
        return self.value

    @property
    def __array_interface__(self) -> dict[str, Any]:
        self._array = np.array(self.tolist())
        return self._array.__array_interface__

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # A failed lookup must not specialize the size.
        return getattr(self.tolist(), name)

    def __index__(self) -> int:
        return operator.index(self.tolist())

    def __int__(self) -> int:
        return int(self.tolist())

    def __float__(self) -> float:
        return float(self.tolist())

    def __hash__(self) -> int:
        return hash(self.tolist())

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            return round(self.tolist(), digits)
        return self if type(self.value) is int else _calculated("round", self, 1, round(self.value))

    def __trunc__(self) -> int:
        return math.ceil(self) if operator.lt(self, 0) else math.floor(self)

    def __invert__(self) -> int:
        return ~self.tolist()

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Any:
        return _calculated("*", self, -1, -self.value)

    def __pos__(self) -> TracedSize:
        return self

    def __abs__(self) -> Any:
        return -self if operator.lt(self, 0) else self

    def __floor__(self) -> Any:
        return self if type(self.value) is int else _calculated("floor", self, 1, self.value // 1)

    def __ceil__(self) -> Any:
        return -math.floor(-self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __format__(self, specification: str) -> str:
        return format(self.tolist(), specification)

    def __repr__(self) -> str:
        return repr(self.tolist())

    def __copy__(self) -> TracedSize:
        return self

    def __deepcopy__(self, memo: object) -> TracedSize:
        return self

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self.value), (self.tolist(),)


class TracedCount(TracedSize):
    """A tensor's ``size``, which can also be called."""

    _shape: Size

    def __call__(self, dim: int | None = None) -> Any:
        return Size(self._shape) if dim is None else self._shape[dim]


def is_traced(value: Any) -> bool:
    return isinstance(value, TracedSize)


def plain(number: Any) -> Any:
    """The value of a traced size, without telling the exporter."""
    return number.value if isinstance(number, TracedSize) else number


def _calculated(symbol: str, x: Any, y: Any, result: Any) -> Any:
    result = int(result) if symbol == "floor" else result
    exporter = _C.recorder()
    return result if exporter is None else exporter.calculate(symbol, x, y, result)


def _binary(name: str, reflected: bool) -> Callable[[TracedSize, Any], Any]:
    function = getattr(operator, f"__{name}__")

    def method(self: TracedSize, other: Any) -> Any:
        if isinstance(other, _C.Tensor):
            return NotImplemented
        if name in ("eq", "ne") and (other is None or isinstance(other, (str, list, tuple))):
            return NotImplemented
        if isinstance(other, (np.integer, np.float64)):
            other = other.item()
        if name in _ON_PLAIN_INTEGERS or not isinstance(other, (int, float)):
            return function(other, self.tolist()) if reflected else function(self.tolist(), other)
        x, y = (other, self) if reflected else (self, other)
        result = function(plain(x), plain(y))
        if name in _ARITHMETIC:
            return _calculated(_ARITHMETIC[name], x, y, result)
        if (exporter := _C.recorder()) is not None:
            exporter.require(_RELATIONS[name][not result], x, y)
        return result

    return method


for _name in (*_ARITHMETIC, *_ON_PLAIN_INTEGERS, *_RELATIONS):
    setattr(TracedSize, f"__{_name}__", _binary(_name, reflected=False))
    if _name not in _RELATIONS:
        setattr(TracedSize, f"__r{_name}__", _binary(_name, reflected=True))
