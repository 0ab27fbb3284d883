"""The op table as cases: each row in every dtype, and its other shapes in one. The strides and
sharing of results are observed for each row and each layer."""

import math
from functools import partial

import numpy as np
import paddle

from op_table import ALL, COMPLEX, FLOAT, all_rows, layouts
from op_table.samples import Sample, draw, dtype_of, place, uniform
from support.layer_calls import all_calls

# Larger shapes are in the table to reach Oarlock's threads, and mean nothing new.
MOST_ELEMENTS = 5000


def incoming_gradient(rng, output):
    dtype = dtype_of(output)
    return place(paddle, Sample(uniform(rng, tuple(output.shape), dtype), dtype))


def observe(row, dtype, shapes=None):
    inputs = [place(paddle, sample, grad=True) for sample in draw(row, dtype, shapes)]
    result = row(paddle, *inputs or [dtype])
    outputs = list(result) if isinstance(result, list | tuple) else [result]
    yield "value", outputs

    leaves = [x for x in inputs if not x.stop_gradient]
    if leaves:
        rng = np.random.default_rng(1)
        roots = [y for y in outputs if dtype_of(y) in FLOAT | COMPLEX]
        yield "stop_gradient", [y.stop_gradient for y in roots]
        if roots:
            paddle.autograd.backward(roots, [incoming_gradient(rng, y) for y in roots])
        yield "gradient", [x.grad for x in leaves]


def observe_memory(row, dtype, shapes, layout):
    inputs = [place(paddle, sample, layout) for sample in draw(row, dtype, shapes)]
    yield from layouts.describe(paddle, inputs, row(paddle, *inputs or [dtype]))


def memory_cases(row, dtype):
    """In the row's own shapes, and in four axes where all inputs share one shape."""
    ranks = [("", None), *((" 4d", s) for s in row.also if s == (2, 3, 4, 5))]
    return {
        f"memory.{row.name}:{layout.__name__}{rank}": partial(
            observe_memory, row, dtype, shapes, layout
        )
        for rank, shapes in ranks
        for layout in (layouts.OPERANDS if row.inputs else layouts.OPERANDS[:1])
    }


def cases_of(row):
    """Named like `sum/first:int8`, `sum/first:0x2x3` or `memory.sum/first:transposed`."""
    cases = {f"{row.name}:{dtype}": partial(observe, row, dtype) for dtype in sorted(ALL)}
    usual = next(dtype for dtype in ("float32", "int64", *sorted(ALL)) if dtype in row.dtypes)
    for shapes in row.also:
        listed = [shapes] if isinstance(shapes, tuple) else shapes
        if all(math.prod(shape) <= MOST_ELEMENTS for shape in listed):
            label = "+".join("x".join(map(str, shape)) or "0d" for shape in listed)
            cases[f"{row.name}:{label}"] = partial(observe, row, usual, shapes)
    return cases | memory_cases(row, usual)


def observe_layer(make, arrays, layout, mode):
    layer = make(paddle.nn)
    getattr(layer, mode)()
    inputs = [layout(paddle, array, array.dtype.name) for array in arrays]
    yield from layouts.describe(paddle, inputs, layer(*inputs))


def layer_cases(label, make, arrays):
    return {
        f"memory.nn.{label}:{layout.__name__} {mode}": partial(
            observe_layer, make, arrays, layout, mode
        )
        for layout in layouts.OPERANDS
        for mode in ("train", "eval")
    }


def batches():
    yield from map(cases_of, all_rows())
    yield from (layer_cases(*call) for call in all_calls())
