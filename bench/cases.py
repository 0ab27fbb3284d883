"""What a case of the sweep is, and how it runs in a framework.

A case is a Python expression. It sees `P` (the framework), `F` (its nn.functional) and its arrays.
A default case also sees its row's `call`.
"""

import functools
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/python"))
from op_table import all_rows

ROWS = {row.name: row for row in all_rows()}
MATRICES = [(7, 9), (129, 257), (1021, 1031)]


class Array(NamedTuple):
    """Uniform values, unless `values` gives them. Integers stop short of `high`."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    low: float = 0.1
    high: float = 0.9
    order: tuple[int, ...] | None = None  # The axes in memory, outermost first.
    grad: bool = True
    values: tuple | None = None  # Flat.


class Case(NamedTuple):
    ours: str
    theirs: str | None
    arrays: dict[str, Array]
    setup: tuple[str, str] = ("", "")
    is_repeatable: bool = True  # Both frameworks give the same result.
    row: str = ""  # Of a default case: the name of its row in the op table.

    @property
    def label(self) -> str:
        def describe(array: Array) -> str:
            dtype = "" if array.dtype == "float32" else array.dtype
            order = "" if array.order is None else "@" + "".join(map(str, array.order))
            return f"{dtype}[{','.join(map(str, array.shape))}]{order}"

        return " ".join([self.row or self.ours, *map(describe, self.arrays.values())])


def case(code: str, repeatable: bool = True, **arrays: Array) -> Case:
    """Where PyTorch's spelling differs, it follows after " | "."""
    ours, _, theirs = code.partition(" | ")
    return Case(ours, theirs or ours, arrays, is_repeatable=repeatable)


def transposed(array: Array) -> Array:
    return array._replace(order=tuple(reversed(range(len(array.shape)))))


def index(*shape: int, high: int) -> Array:
    return Array(shape, "int64", 0, high)


def calls(names: str, arguments: str, module: str = "P") -> list[str]:
    """Calls of `names`, each of which may be "ours:theirs"."""
    pairs = [name.partition(":") for name in names.split()]
    return [f"{module}.{a}({arguments}) | {module}.{b or a}({arguments})" for a, _, b in pairs]


@functools.lru_cache(8)
def values_of(array: Array, seed: int) -> np.ndarray:
    if array.values is not None:
        return np.array(array.values).astype(array.dtype).reshape(array.shape)
    rng = np.random.default_rng(seed)
    if array.dtype == "bool":
        return rng.random(array.shape) < 0.5
    values = rng.uniform(array.low, array.high, array.shape)
    if array.dtype.startswith("complex"):
        values = values + 1j * rng.uniform(array.low, array.high, array.shape)
    return np.asarray(values, array.dtype)


def tensors_of(P: ModuleType, array: Array, seed: int, grad: bool) -> tuple[Any, Any]:
    """A contiguous leaf, and its view with the array's axes."""
    values = values_of(array, seed)
    is_torch = P.__name__ == "torch"
    stored = values.transpose(array.order or range(values.ndim)).copy()
    grad = grad and array.grad and values.dtype.kind in "fc"
    leaf = (
        P.tensor(stored, requires_grad=grad)
        if is_torch
        else P.to_tensor(stored, None, None, not grad)
    )
    if array.order is None:
        return leaf, leaf
    return leaf, (P.permute if is_torch else P.transpose)(leaf, np.argsort(array.order).tolist())


def tensors_in(P: ModuleType, result: Any) -> list:
    items = result if isinstance(result, list | tuple) else [result]
    return [x for x in items if isinstance(x, P.Tensor)]


def wants_grad(x: Any) -> bool:
    return x.requires_grad if hasattr(x, "requires_grad") else not x.stop_gradient


def names_for(P: ModuleType, case: Case, grad: bool = False) -> dict:
    """What the case's code sees, and `leaves`, the tensors that get its gradients."""
    names = {"P": P, "F": P.nn.functional, "leaves": []}
    if case.row:
        names["call"] = ROWS[case.row].call
    for seed, (name, array) in enumerate(case.arrays.items()):
        leaf, names[name] = tensors_of(P, array, seed, grad)
        names["leaves"] += [leaf] if wants_grad(leaf) else []
    exec(case.setup[P.__name__ == "torch"], names)
    return names
