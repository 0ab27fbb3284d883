"""Reductions, scans and orders."""

from __future__ import annotations

import math
from typing import Any

from oarlock import _C
from oarlock.jit._paddle_format.emitter import (
    Call,
    Emitter,
    Unsupported,
    attributes,
    dtype_of,
    fixed,
    listed,
    rule,
)
from oarlock.jit._paddle_format.pir import Value


def _axes(c: Call) -> list[int]:
    return [axis % max(c.x.rank, 1) for axis in listed(fixed(c.axis))]


def _reduced_sizes(c: Call) -> list[int]:
    axes = _axes(c) or range(c.x.rank)
    sizes = [1 if axis in axes else size for axis, size in enumerate(c.x.sizes)]
    return sizes if c.keepdim else [size for axis, size in enumerate(sizes) if axis not in axes]


@rule("sum mean max min prod amax amin all any logsumexp")
def reduction(e: Emitter, c: Call) -> Value:
    c.ignore("dtype")
    operands = [e.cast(c.x, dtype_of(c.result))]
    given: dict[str, Any] = {"keepdim": ("bool", c.keepdim)}
    if c.function in ("sum", "mean", "max", "min", "prod"):
        operands.append(e.ints(_axes(c)))
    else:
        given["axis"] = "i32[]" if c.function == "logsumexp" else "i64[]", _axes(c)
    if c.function in ("prod", "logsumexp"):
        given["reduce_all"] = "bool", not _axes(c)
    if c.function == "sum":
        given["dtype"] = "dtype", dtype_of(c.result)
    return e.op(c.function, operands, attributes(**given), c.result, _reduced_sizes(c))


@rule("var std")
def spread(e: Emitter, c: Call) -> Value:
    squares = e.call("square", e.call("subtract", c.x, e.call("mean", c.x, c.axis, True)))
    total = e.call("sum", squares, c.axis, keepdim=c.keepdim)
    count = e.call("sum", e.call("ones_like", c.x), c.axis, keepdim=c.keepdim)
    correction = c.correction if c.unbiased is None else int(c.unbiased)
    variance = e.call("divide", total, e.call("subtract", count, correction))
    return e.call("sqrt", variance) if c.function == "std" else variance


@rule("norm")
def norm(e: Emitter, c: Call) -> Value:
    p = 2 if c.p in (None, "fro") else fixed(c.p)
    is_of_matrices = len(_axes(c)) == 2 and c.p not in (None, "fro")
    if is_of_matrices or isinstance(p, str) or p == 0:
        raise Unsupported(f"with p={c.p!r}")
    if math.isinf(p):
        return e.call("max" if p > 0 else "min", e.call("abs", c.x), c.axis, c.keepdim)
    total = e.call("sum", e.call("pow", e.call("abs", c.x), p), c.axis, keepdim=c.keepdim)
    return e.call("sqrt", total) if p == 2 else e.call("pow", total, 1 / p)


@rule("normalize")
def normalize(e: Emitter, c: Call) -> Value:
    length = e.call("norm", c.x, c.p, c.axis, True)
    return e.call("divide", c.x, e.call("maximum", length, c.epsilon))


@rule("argmax argmin")
def position_of_extreme(e: Emitter, c: Call) -> Value:
    c.ignore("dtype")
    given = attributes(
        keepdims=("bool", c.keepdim),
        flatten=("bool", c.axis is None),
        dtype=("dtype", dtype_of(c.result)),
    )
    return e.op(
        c.function, [c.x, e.scalar(c.axis or 0, "int64")], given, c.result, _reduced_sizes(c)
    )


@rule("cumsum cumprod")
def scan(e: Emitter, c: Call) -> Value:
    c.ignore("dtype")
    axis = c.axis if c.function == "cumsum" else c.dim
    x = e.cast(c.x if axis is not None else e.call("flatten", c.x), dtype_of(c.result))
    given = attributes(exclusive=("bool", False), reverse=("bool", False))
    if c.function == "cumprod":
        return e.op("cumprod", [x], attributes(dim=("i32", axis or 0)) | given, c.result, x.sizes)
    given |= attributes(flatten=("bool", False))
    return e.op("cumsum", [x, e.scalar(axis or 0, "int32")], given, c.result, x.sizes)


@rule("sort argsort")
def sort(e: Emitter, c: Call) -> Value:
    given = attributes(
        axis=("i32", c.axis), descending=("bool", c.descending), stable=("bool", c.stable)
    )
    samples = [f(c.x.sample, c.axis, c.descending, c.stable) for f in (_C.sort, _C.argsort)]
    return e.op("argsort", [c.x], given, samples, c.x.sizes)[c.function == "argsort"]


@rule("topk")
def topk(e: Emitter, c: Call) -> list[Value]:
    axis = -1 if c.axis is None else c.axis
    given = attributes(axis=("i32", axis), largest=("bool", c.largest), sorted=("bool", c.sorted))
    return e.op("topk", [c.x, e.scalar(c.k, "int32")], given, c.result)


@rule("unique")
def unique(e: Emitter, c: Call) -> Any:
    wanted = {
        name: getattr(c, name) for name in ("return_index", "return_inverse", "return_counts")
    }
    samples = _C.unique(c.x.sample, True, True, True, c.axis, c.dtype)
    given = attributes(
        **{name: ("bool", is_wanted) for name, is_wanted in wanted.items()},
        axis=("i32[]", listed(c.axis)),
        dtype=("dtype", dtype_of(samples[1])),
        is_sorted=("bool", True),
    )
    values, *others = e.op("unique", [c.x], given, samples)
    chosen = [x for x, is_wanted in zip(others, wanted.values(), strict=True) if is_wanted]
    return [values, *chosen] if chosen else values
