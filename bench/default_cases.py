"""The cases that each row of the op table gives by itself, so that a new op needs none written.

A row's own inputs are tiny. Multiplying all their sizes by one factor keeps them consistent with
each other, so most rows also give larger cases.
"""

import math
from collections.abc import Iterator

import numpy as np

import oarlock
from cases import Array, Case, names_for, tensors_in, transposed
from op_table import Input, Row
from op_table.checks import usual_dtype

# The elements of the largest input or result.
MEDIUM, LARGE = 33_000, 1_000_000
# Functions that differ in PyTorch by their name alone.
TORCH_NAMES = {"log_sigmoid": "logsigmoid", "swish": "silu", "equal": "eq", "not_equal": "ne"}
TORCH_NAMES |= {"less_than": "lt", "less_equal": "le", "greater_than": "gt", "greater_equal": "ge"}


def array_for(spec: Input, dtype: str, factor: int, sizes: set[int]) -> Array:
    dtype = spec.dtype or dtype
    if spec.values is not None:
        values = tuple(np.ravel(spec.values).tolist())
        return Array(np.shape(spec.values), dtype, grad=spec.grad, values=values)
    high = spec.high
    if "int" in dtype:
        # An index that ranges over an axis grows with that axis.
        high = (high + 1) * (factor if spec.dtype and high + 1 in sizes else 1)
    shape = tuple(size * factor if size > 1 else size for size in spec.shape)
    return Array(shape, dtype, spec.low, high, grad=spec.grad)


def spelling_of(row: Row) -> str:
    return f"P.{row.function}".replace("P.nn.functional.", "F.")


def case_of(row: Row, factor: int = 1, dtype: str | None = None) -> Case:
    dtype = dtype or usual_dtype(row)
    sizes = {size for spec in row.inputs for size in spec.shape if size > 1}
    arrays = {f"x{i}": array_for(spec, dtype, factor, sizes) for i, spec in enumerate(row.inputs)}
    arguments = [*arrays] or [repr(dtype)]
    if row.call:
        ours = theirs = f"call(P, {', '.join(arguments)})"
    else:
        # Spelt out, since a wrapper would cost more than a small op.
        arguments += [f"{key}={value!r}" for key, value in (row.kwargs or {}).items()]
        owner, _, name = spelling_of(row).rpartition(".")
        names = name, TORCH_NAMES.get(name, name)
        ours, theirs = (f"{owner}.{each}({', '.join(arguments)})" for each in names)
    return Case(ours, theirs, arrays, ("from math import inf, nan",) * 2, row=row.name)


def largest_input_and_result(case: Case) -> list[int]:
    results = tensors_in(oarlock, eval(case.ours, names_for(oarlock, case)))
    return [
        max([1, *(math.prod(x.shape) for x in some)]) for some in (case.arrays.values(), results)
    ]


def factors_of(row: Row) -> list[int]:
    """Those that give a medium and a large case. Empty if the row's arguments fix its sizes."""
    sizes = largest_input_and_result(case_of(row))
    try:
        doubled = largest_input_and_result(case_of(row, 2))
    except (ValueError, IndexError, AssertionError):
        return []
    # Each size that grows, with the power of the factor that it grows by.
    pairs = zip(sizes, doubled, strict=True)
    powers = [(size, math.ceil(math.log2(more / size))) for size, more in pairs if more > size]
    return [
        max(2, round(min((goal / size) ** (1 / power) for size, power in powers)))
        for goal in ((MEDIUM, LARGE) if powers else ())
    ]


def larger_cases(row: Row) -> Iterator[Case]:
    """A medium and a large one, each also in float64 and with its first input transposed."""
    for factor in factors_of(row):
        yield (plain := case_of(row, factor))
        if {"float32", "float64"} <= row.dtypes:
            yield case_of(row, factor, "float64")
        if len((first := plain.arrays["x0"]).shape) > 1:
            yield plain._replace(arrays=plain.arrays | {"x0": transposed(first)})
