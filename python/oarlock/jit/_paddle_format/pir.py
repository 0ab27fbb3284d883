"""The JSON of PIR, as Paddle 3.0 writes it, which later releases read too."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from oarlock._C import Tensor
from oarlock.jit._export.tensor_table import dtype_name
from oarlock.static.input import FREE as FREE

Json: TypeAlias = dict[str, Any]

_TYPES = {
    **{
        "bool": "bool",
        "uint8": "ui8",
        "bfloat16": "bf16",
        "complex64": "c64",
        "complex128": "c128",
    },
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
}
_DIALECTS = {"combine": 0, "split_list": 0, "yield": 2}


@dataclasses.dataclass(eq=False)
class Value:
    """A tensor of the program. Its ``sample`` is what it holds for the example inputs."""

    id: int
    sample: Tensor
    sizes: list[int]  # Those that hold for all inputs. Paddle's passes trust them.
    is_constant: bool = False
    is_number: bool = False  # A size, which functions take as a plain number.

    @property
    def dtype(self) -> str:
        return dtype_name(self.sample.dtype)

    @property
    def rank(self) -> int:
        return len(self.sizes)

    def type(self) -> Json:
        element = {"#": f"0.t_{_TYPES[self.dtype]}"}
        return {"#": "0.t_dtensor", "D": [element, self.sizes, "NCHW", [], 0]}


@dataclasses.dataclass(eq=False)
class ValueList:
    id: int
    items: list[Value]

    @property
    def is_constant(self) -> bool:
        return all(item.is_constant for item in self.items)

    def type(self) -> Json:
        return {"#": "0.t_vec", "D": [item.type() for item in self.items]}


def attribute(kind: str, value: Any) -> Json:
    """``kind`` is "bool", "i32", "i64", "f32", "f64" or "str", with "[]" for a list of those, or
    "dtype", "intarray" or "place"."""
    if kind.endswith("[]"):
        return {"#": "0.a_array", "D": [attribute(kind[:-2], item) for item in value]}
    if kind in ("dtype", "intarray", "place"):
        return {"#": f"1.a_{kind}", "D": value}
    converted = {"b": bool, "i": int, "f": float, "s": str}[kind[0]](value)
    if isinstance(converted, float) and not math.isfinite(converted):
        name = "NaN" if math.isnan(converted) else "INF" if converted > 0 else "-INF"
        return {"#": f"0.a_{kind}", "VD": name}
    return {"#": f"0.a_{kind}", "D": converted}


def _named(attributes: Json) -> list[Json]:
    return [{"AT": value, "N": name} for name, value in attributes.items()]


def _is_frozen(value: Value | ValueList) -> bool:
    items = value.items if isinstance(value, ValueList) else [value]
    return not any("float" in item.dtype and not item.is_number for item in items)


class Program:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._parameter_ids = itertools.count(-1, -1)
        self._region_numbers = itertools.count()
        self._blocks: list[list[Json]] = []

    def value(self, sample: Tensor, sizes: Sequence[int] | None = None) -> Value:
        return Value(
            next(self._ids), sample, [FREE] * sample.ndim if sizes is None else list(sizes)
        )

    def value_list(self, items: list[Value]) -> ValueList:
        return ValueList(next(self._ids), items)

    def parameter(self, sample: Tensor) -> Value:
        """Of a block."""
        return Value(next(self._parameter_ids), sample, [FREE] * sample.ndim)

    @contextlib.contextmanager
    def region(self, parameters: Sequence[Value] = ()) -> Iterator[Json]:
        """Inside, ops go to its block."""
        number = next(self._region_numbers)
        arguments = [{"#": value.id, "TT": value.type()} for value in parameters]
        self._blocks.append([])
        block = {"#": f"block_{number}", "args": arguments, "ops": self._blocks[-1]}
        try:
            yield {"#": f"region_{number}", "blocks": [block]}
        finally:
            self._blocks.pop()

    def add_weight(self, name: str, value: Value, is_trained: bool) -> None:
        result = {"%": value.id, "TT": value.type()}
        flags = [1, int(not is_trained), int(is_trained)]
        op = {"#": "p", "A": [0, 1, 1, name], "DA": [], "O": result, "OA": flags, "QA": []}
        self._blocks[-1].append(op)

    def add(
        self,
        name: str,
        operands: Sequence[Value | ValueList | None],
        attributes: Json,
        results: Sequence[Value | ValueList],
        regions: Sequence[Json] = (),
        is_frozen: bool = False,
    ) -> None:
        is_source = is_frozen or name.startswith("full") or name == "data"
        flags = {
            "stop_gradient": attribute("bool[]", [is_source or _is_frozen(x) for x in results])
        }
        if name == "fetch":
            flags["persistable"] = attribute("bool[]", [True])
        op = {
            "#": f"{_DIALECTS.get(name, 1)}.{name.removesuffix('_list')}",
            "A": _named(attributes),
            "I": [{"%": 0 if value is None else value.id} for value in operands],
            "O": [{"%": value.id, "TT": value.type()} for value in results],
            "OA": _named(flags) if results else [],
        }
        self._blocks[-1].append({**op, "regions": list(regions)} if regions else op)
