"""Functions that are written with other functions, PyTorch's spellings among them."""

from __future__ import annotations

import math

from oarlock import _C
from oarlock.jit._paddle_format.emitter import Call, Emitter, Unsupported, dtype_of, listed, rule
from oarlock.jit._paddle_format.pir import Value


def _same_as(function: str, other: str, parameters: str) -> None:
    """``parameters`` are the function's own, in the order of the other's."""
    rule(function)(lambda e, c: e.call(other, *(getattr(c, name) for name in parameters.split())))


_same_as(
    "group_norm_with_epsilon_last", "group_norm", "x num_groups epsilon weight bias data_format"
)
_same_as("index_select_along_dim", "index_select", "x index dim")
_same_as("mm", "matmul", "input mat2")
_same_as("mv", "matmul", "x vec")
_same_as("ravel", "flatten", "input")
_same_as("repeat", "tile", "input repeats")
_same_as("split_with_sizes", "split", "self split_sizes dim")
_same_as("sum_with_keepdim_first", "sum", "x axis dtype keepdim")
_same_as("true_divide", "divide", "input other")
rule("gather_along_dim")(lambda e, c: e.call("take_along_axis", c.x, c.index, c.dim, False))
rule("view_as")(lambda e, c: e.call("reshape", c.x, e.call("shape", c.other)))
rule("zeropad2d")(lambda e, c: e.call("pad", c.x, c.padding, data_format=c.data_format))


@rule("compat.softmax")
def softmax(e: Emitter, c: Call) -> Value:
    axis = int(c.input.rank not in (0, 1, 3)) if c.dim is None else c.dim
    return e.call("softmax", c.input, axis, c.dtype)


@rule("new_empty new_full new_ones new_zeros")
def new(e: Emitter, c: Call) -> Value:
    c.ignore("self", "dtype")
    number = c.fill_value if c.function == "new_full" else int(c.function == "new_ones")
    return e.call("full", c.size, number, dtype_of(c.result))


@rule("narrow")
def narrow(e: Emitter, c: Call) -> Value:
    rest = e.call("slice", c.input, [c.dim], [c.start], [2**31 - 1])
    return e.call("slice", rest, [c.dim], [0], [c.length])


@rule("unflatten")
def unflatten(e: Emitter, c: Call) -> Value:
    if isinstance(c.shape, Value):
        raise Unsupported("with a tensor for its shape")
    axis = c.axis % c.x.rank
    after = [e.size(c.x, later) for later in range(axis + 1, c.x.rank)]
    return e.call("reshape", c.x, [*[0] * axis, *listed(c.shape), *after])


@rule("outer")
def outer(e: Emitter, c: Call) -> Value:
    return e.call("multiply", e.call("reshape", c.x, [-1, 1]), e.call("reshape", c.y, [1, -1]))


@rule("nan_to_num")
def nan_to_num(e: Emitter, c: Call) -> Value:
    x = c.x
    largest = _C.nan_to_num(_C.full([], math.inf, x.dtype)).item() if "float" in x.dtype else 0
    y = e.call("where", e.call("isnan", x), c.nan, x)
    for sign, number in ((1, c.posinf), (-1, c.neginf)):
        is_infinite = e.call("equal", x, sign * math.inf)
        y = e.call("where", is_infinite, sign * largest if number is None else number, y)
    return y


@rule("cosine_similarity")
def cosine_similarity(e: Emitter, c: Call) -> Value:
    x, y = e.call("broadcast_tensors", [c.x1, c.x2])
    xy, xx, yy = (
        e.call("sum", e.call("multiply", *pair), c.axis) for pair in ((x, y), (x, x), (y, y))
    )
    lengths = e.call("sqrt", e.call("maximum", e.call("multiply", xx, yy), c.eps**2))
    return e.call("divide", xy, lengths)


@rule("rms_norm")
def rms_norm(e: Emitter, c: Call) -> list[Value]:
    x = e.cast(c.input, dtype_of(c.result[1]))
    axes = list(range(-len(listed(c.normalized_shape)), 0))
    inverse = e.call("rsqrt", e.call("add", e.call("mean", e.call("square", x), axes, True), c.eps))
    y = e.call("multiply", x, inverse)
    return [
        y if c.weight is None else e.call("multiply", y, c.weight),
        e.call("flatten", inverse),
    ]


@rule("rnn_cell")
def rnn_cell(e: Emitter, c: Call) -> list[Value]:
    """One step of a whole recurrence."""
    if len(c.weights) != 4 or any(weight is None for weight in c.weights):
        raise Unsupported("with a projection, or without a bias")
    x, h, cell = (None if v is None else e.call("unsqueeze", v, 0) for v in (c.x, c.h, c.c))
    if c.kind == "lstm":
        states = e.call("lstm", x, c.weights, False, h, cell, time_major=True)
    else:
        states = e.call("rnn", x, c.weights, c.kind, h, time_major=True)
    return [e.call("squeeze", state, 0) for state in states[1:]]
