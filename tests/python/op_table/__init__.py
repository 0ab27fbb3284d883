"""One row per op. The folders of rows/ mirror src/ops/, and each file there has a list `ROWS`.

    Row("log", np.log, [data(3, 5, low=0.1)], FLOAT | INTEGER, result=floating, also=ANY_SHAPE)
    Row(
        "F.embedding",
        lambda ids, weight: weight[ids],
        [index(2, 3, high=5), data(5, 4)],
        FLOAT,
        call=lambda P, ids, weight: P.nn.functional.embedding(ids, weight),
        also=[[(0,), (5, 4)], [(9000,), (5, 16)]],
    )

`checks.py` derives from a row: values in all twelve dtypes, gradients of three orders, strided
inputs and incoming gradients, other shapes, and the in-place form if `Tensor.<name>_` exists.
`variants.py` repeats the three orders for each input alone, for real inputs beside complex ones
and for writes through a view. Other tests, the comparison with Paddle and the benchmark read the
rows too, so an op is named in no other test file. Run one op with
`pytest tests/python/ops/test_op_table.py -k embedding`.
"""

import enum
import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

BOOL = frozenset({"bool"})
INTEGER = frozenset({"uint8", "int8", "int16", "int32", "int64"})
HALF = frozenset({"float16", "bfloat16"})
FLOAT = HALF | {"float32", "float64"}
COMPLEX = frozenset({"complex64", "complex128"})
REAL = BOOL | INTEGER | FLOAT
ALL = REAL | COMPLEX

# Enough elements to be split between threads, with a tail that fills no vector.
LARGE = (3, 101, 227)
# For `also`, where all inputs share one shape. Rank 4 brings in the channels-last layout.
ANY_SHAPE = ((), (0, 3), (2, 0), (2, 3, 4, 5), LARGE)


@dataclass(frozen=True)
class Input:
    """How to draw one tensor argument. Made by `data`, `index`, `mask` and `given`."""

    shape: tuple
    low: float = 0
    high: float = 1
    dtype: str | None = None
    grad: bool = False
    values: object = None


def data(*shape, low=-3, high=3, grad=True):
    """Uniform values in the dtype under test. Pass grad=False if no gradient is defined."""
    return Input(shape, low, high, grad=grad)


def index(*shape, high, low=0, dtype="int64"):
    """Integers from `low` up to but excluding `high`, with repeats."""
    return Input(shape, low, high - 1, dtype)


def mask(*shape):
    """Random bools."""
    return Input(shape, dtype="bool")


def given(values, dtype=None, grad=False):
    """Exactly these values, in the dtype under test unless one is named."""
    return Input((), dtype=dtype, grad=grad, values=values)


def same(dtype):
    """A `result` rule: the dtype under test."""
    return dtype


def floating(dtype):
    """A `result` rule: bools and integers give float32."""
    return "float32" if dtype in BOOL | INTEGER else dtype


def real_part(dtype):
    """A `result` rule: complex dtypes give the dtype of their parts."""
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)


class Caveat(enum.Enum):
    """What a check must not expect of a row. A file's `CAVEATS` maps each to names of its rows.

    "sum/*" stands for all rows of `sum`.
    """

    FIXED_INPUT = "a floating input of a floating result gets no gradient"
    OWN_SIZES = "the reference spells out sizes, or fails on longer or empty axes"
    ORDINARY_VALUES = "the reference holds only for ordinary values, such as the op's domain"
    NO_MASKED_INPUT = "-Inf in the first input is refused, or becomes +Inf on the way"
    READS_VALUES = "the host reads an input, as for the shape of the result, so vmap refuses it"
    RESULT_ON_HOST = "the result may lie on the host, wherever the input does"


@dataclass(frozen=True)
class Row:
    """One way of calling one op.

    name: the public function, "F." standing for `nn.functional.` and "Tensor." for a method.
        Further rows of the same function add a label, as in "sum/keepdim".
    reference: takes one NumPy array per input, floats widened to float64 or complex128, and
        returns an array, or a list or tuple of them. The results are rounded for it.
    inputs: the tensor arguments, kept small. With none, `call` is given the dtype under test.
    dtypes: those that work. Every other one must raise an ordinary exception.
    call: `call(P, *tensors)`, where P is the module under test, and the only way to reach it.
        By default, the named function on the tensors and then `kwargs`.
    kwargs: keyword arguments for the default call.
    result: the result's dtype: a name or a rule, or a tuple with one for each output.
    also: more shapes for values, gradients and strides: 0-d, empty, large enough for threads.
        Each is a tuple, used for every input, or a list with one tuple per input.
    host_only: the op has no kernel for devices, and may fall back to the CPU.
    caveats: filled in from the file's `CAVEATS`.
    """

    name: str
    reference: Callable
    inputs: Sequence[Input]
    dtypes: frozenset
    call: Callable | None = None
    kwargs: dict | None = None
    result: object = same
    also: Sequence = ()
    host_only: bool = False
    caveats: frozenset = frozenset()

    @property
    def function(self):
        """The function's path from the top of the package."""
        name = self.name.partition("/")[0]
        return "nn.functional" + name[1:] if name.startswith("F.") else name

    def callable(self, P):
        """The function itself."""
        return functools.reduce(getattr, self.function.split("."), P)

    def __call__(self, P, *arguments):
        if self.call:
            return self.call(P, *arguments)
        return self.callable(P)(*arguments, **self.kwargs or {})


def rows_of(module):
    """The rows of one file, with their caveats."""
    rows = list(module.ROWS)
    for caveat, names in getattr(module, "CAVEATS", {}).items():
        for name in names:
            spellings = [(row.name, row.name.partition("/")[0] + "/*") for row in rows]
            matches = [at for at, either in enumerate(spellings) if name in either]
            if not matches:
                raise ValueError(f"{module.__name__} has a caveat for {name!r}, but no such row")
            for at in matches:
                rows[at] = replace(rows[at], caveats=rows[at].caveats | {caveat})
    return rows


@functools.cache
def all_rows():
    """The rows of every family."""
    files = sorted(Path(__file__).parent.glob("rows/*/*.py"))
    modules = [f"{__name__}.rows.{file.parent.name}.{file.stem}" for file in files]
    return tuple(row for module in modules for row in rows_of(importlib.import_module(module)))
