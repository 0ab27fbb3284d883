"""Functions that make tensors from numbers."""

from __future__ import annotations

from typing import Any

from oarlock.jit._paddle_format.emitter import (
    ANY_PLACE,
    Call,
    Emitter,
    attributes,
    dtype_of,
    listed,
    rule,
    values_in,
)
from oarlock.jit._paddle_format.pir import FREE, Value


def _made(
    e: Emitter, c: Call, op: str, operands: list[Value], sizes: Any = None, **given: Any
) -> Value:
    c.ignore("dtype")
    settings = {**attributes(**given, dtype=("dtype", dtype_of(c.result))), "place": ANY_PLACE}
    return e.op(op, operands, settings, c.result, sizes)


def _number(c: Call) -> Any:
    return c.fill_value if "full" in c.function else int("ones" in c.function)


def _known_sizes(shape: Any) -> list[int] | None:
    return (
        None if isinstance(shape, Value) else [FREE if values_in(n) else n for n in listed(shape)]
    )


@rule("full zeros ones empty")
def full(e: Emitter, c: Call) -> Value:
    c.ignore("dtype")
    number, dtype = _number(c), dtype_of(c.result)
    if isinstance(number, Value):
        one = e.call("reshape", e.tensor(number, dtype), [])
        return one if c.shape == [] else e.call("expand", one, c.shape)
    if not values_in(c.shape):
        return e.full(listed(c.shape), number, dtype)
    operands = [e.full([1], number, dtype), e.ints(c.shape)]
    given = attributes(dtype=("dtype", dtype))
    return e.op("full_with_tensor", operands, given, c.result, _known_sizes(c.shape))


@rule("full_like zeros_like ones_like empty_like")
def full_like(e: Emitter, c: Call) -> Value:
    number = e.scalar(_number(c), "float64" if c.result.is_floating_point() else "int64")
    return _made(e, c, "full_like", [c.x, number], c.x.sizes)


def _has_fractions(c: Call, bounds: list[Any]) -> bool:
    """Whether a sequence of integers has bounds that must not be cut to integers first."""
    are_floats = (
        "float" in n.dtype if isinstance(n, Value) else isinstance(n, float) for n in bounds
    )
    return "int" in dtype_of(c.result) and any(are_floats)


@rule("arange")
def arange(e: Emitter, c: Call) -> Value:
    bounds = [0, c.start, c.step] if c.end is None else [c.start, c.end, c.step]
    if _has_fractions(c, bounds):
        c.ignore("dtype")
        return e.call("arange", *bounds, "float64")
    operands = [e.call("reshape", e.tensor(n, dtype_of(c.result)), [1]) for n in bounds]
    return _made(e, c, "arange", operands)


@rule("linspace")
def linspace(e: Emitter, c: Call) -> Value:
    if _has_fractions(c, [c.start, c.stop]):
        c.ignore("dtype")
        return e.call("linspace", c.start, c.stop, c.num, "float64")
    ends = [e.scalar(n, dtype_of(c.result)) for n in (c.start, c.stop)]
    return _made(e, c, "linspace", [*ends, e.scalar(c.num, "int32")])


@rule("eye")
def eye(e: Emitter, c: Call) -> Value:
    sizes = c.num_rows, c.num_rows if c.num_columns is None else c.num_columns
    return _made(e, c, "eye", [e.scalar(n, "int64") for n in sizes])


@rule("uniform rand")
def uniform(e: Emitter, c: Call) -> Value:
    bounds = (0, 1) if c.function == "rand" else (c.min, c.max)
    operands = [e.ints(c.shape), *(e.scalar(n, "float32") for n in bounds)]
    return _made(e, c, "uniform", operands, _known_sizes(c.shape), seed=("i32", 0))


@rule("randn standard_normal")
def gaussian(e: Emitter, c: Call) -> Value:
    settings = {"mean": ("f32", 0), "std": ("f32", 1), "seed": ("i32", 0)}
    return _made(e, c, "gaussian", [e.ints(c.shape)], _known_sizes(c.shape), **settings)
