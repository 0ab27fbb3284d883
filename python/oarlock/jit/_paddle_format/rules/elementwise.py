"""Element-wise functions."""

from __future__ import annotations

import functools
import math
from typing import Any

from oarlock import _C
from oarlock.jit._paddle_format.emitter import (
    Call,
    Emitter,
    Unsupported,
    attributes,
    concrete,
    direct,
    dtype_of,
    rule,
    values_in,
)
from oarlock.jit._paddle_format.pir import FREE, Value

_OF_FLOATS = (
    "acos acosh asin asinh atan atanh cos cosh digamma erf erfinv exp expm1 lgamma log log10 log1p "
    "log2 reciprocal rsqrt sigmoid sin sinh sqrt tan tanh"
)
for _name in [
    "abs",
    "bitwise_not",
    "hardswish",
    "isfinite",
    "isinf",
    "isnan",
    "logical_not",
    "relu",
    "relu6",
    "sign",
    "silu",
    "softsign",
    "square",
    "swish",
]:
    direct(_name, f"{_name} x", keeps_shape=True)
for _name, _recipe in {
    "celu": "celu x alpha:f32",
    "elu": "elu x alpha:f32",
    "hardshrink": "hardshrink x threshold:f32",
    "hardsigmoid": "hardsigmoid x slope:f32 offset:f32",
    "hardtanh": "hardtanh x t_min=min:f32 t_max=max:f32",
    "leaky_relu": "leaky_relu x negative_slope:f32",
    "log_sigmoid": "logsigmoid x",
    "selu": "selu x scale:f32 alpha:f32",
    "softplus": "softplus x beta:f32 threshold:f32",
    "softshrink": "softshrink x threshold:f32",
    "stanh": "stanh x scale_a:f32 scale_b:f32",
    "tanhshrink": "tanh_shrink x",
    "thresholded_relu": "thresholded_relu x threshold:f32 value:f32",
}.items():
    direct(_name, _recipe, keeps_shape=True)
direct("swiglu", "swiglu x y")
direct("add_n", "add_n inputs")


def _unary(e: Emitter, c: Call, **given: Any) -> Value:
    x = e.cast(c.x, dtype_of(c.result))
    return e.op(c.function, [x], attributes(**given), c.result, x.sizes)


rule(_OF_FLOATS)(_unary)
rule("mish")(lambda e, c: _unary(e, c, **{"lambda": ("f32", 20)}))
rule("logit")(lambda e, c: _unary(e, c, eps=("f32", c.eps or 0)))
rule("gelu")(lambda e, c: _unary(e, c, approximate=("bool", c.approximate in (True, "tanh"))))


@rule("ceil floor round trunc")
def rounding(e: Emitter, c: Call) -> Value:
    if not c.x.sample.is_floating_point():
        return c.x
    return _unary(e, c, decimals=("i32", c.decimals)) if c.function == "round" else _unary(e, c)


@rule("as_result astype cast clone contiguous cpu positive")
def same_values(e: Emitter, c: Call) -> Value:
    c.ignore("dtype")
    return c.first()


@rule("detach")
def detach(e: Emitter, c: Call) -> Value:
    x = c.first()
    return e.op("assign", [x], {}, c.result, x.sizes, is_frozen=True)


def broadcast_sizes(*operands: Value) -> list[int]:
    rank = max(x.rank for x in operands)
    columns = zip(*([1] * (rank - x.rank) + x.sizes for x in operands), strict=True)
    return [max((size for size in column if size != 1), default=1) for column in columns]


def _pair(e: Emitter, c: Call, op: str, dtype: str) -> Value:
    x, y = e.tensor(c.x, dtype), e.tensor(c.y, dtype)
    return e.op(op, [x, y], {}, c.result, broadcast_sizes(x, y))


@rule("add subtract multiply divide floor_divide remainder maximum minimum fmax fmin atan2")
@rule("bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor")
def arithmetic(e: Emitter, c: Call) -> Value:
    if c.function == "divide" and c.rounding_mode == "floor":
        return e.call("floor_divide", c.x, c.y)
    if c.function == "divide" and c.rounding_mode == "trunc" and c.result.is_floating_point():
        return e.call("trunc", e.call("divide", c.x, c.y))
    dtype = dtype_of(c.result)
    if dtype in ("uint8", "int8", "int16") and c.function != "divide":  # Paddle lacks the kernels.
        return e.call(c.function, e.tensor(c.x, "int32"), e.tensor(c.y, "int32"))
    return _pair(e, c, c.function, dtype)


@rule("equal not_equal less_than less_equal greater_than greater_equal")
def comparison(e: Emitter, c: Call) -> Value:
    return _pair(e, c, c.function, dtype_of(_C.multiply(concrete(c.x), concrete(c.y))))


@rule("pow")
def power(e: Emitter, c: Call) -> Value:
    if isinstance(c.y, Value) or dtype_of(c.result) == "float64":
        return _pair(e, c, "elementwise_pow", dtype_of(c.result))
    return _unary(e, c, y=("f32", c.y))


@rule("neg")
def negative(e: Emitter, c: Call) -> Value:
    return e.call("multiply", c.x, -1)


@rule("scale")
def scale(e: Emitter, c: Call) -> Value:
    factor = e.call("reshape", e.tensor(c.scale, c.x.dtype), []) if values_in(c.scale) else c.scale
    if c.bias == 0:
        c.ignore("bias_after_scale")
        return e.call("multiply", c.x, factor)
    if c.bias_after_scale:
        return e.call("add", e.call("multiply", c.x, factor), c.bias)
    return e.call("multiply", e.call("add", c.x, c.bias), factor)


@rule("clip")
def clip(e: Emitter, c: Call) -> Value:
    x = e.cast(c.x, dtype_of(c.result))
    if not values_in([c.min, c.max]) and x.dtype == "float32":
        low, high = -math.inf if c.min is None else c.min, math.inf if c.max is None else c.max
        bounds = [e.scalar(bound, "float32") for bound in (low, high)]
        return e.op("clip", [x, *bounds], {}, c.result, x.sizes)
    for function, bound in (("maximum", c.min), ("minimum", c.max)):
        x = x if bound is None else e.call(function, x, bound)
    return x


@rule("where")
def where(e: Emitter, c: Call) -> Value:
    if c.x is None:
        raise Unsupported("with a condition alone")
    dtype = dtype_of(c.result)
    held = "int32" if dtype == "bool" else dtype
    operands = [e.cast(c.condition, "bool"), e.tensor(c.x, held), e.tensor(c.y, held)]
    sizes = broadcast_sizes(*operands)
    # Paddle's op does not broadcast.
    if FREE in sizes or any(x.sizes != sizes for x in operands):
        zeros = [e.call("zeros_like", x, "int32") for x in operands if x.rank]
        shape = e.call("shape", functools.reduce(functools.partial(e.call, "add"), zeros))
        operands = [e.call("expand", x, shape) for x in operands]
    return e.op("where", operands, {}, c.result.astype(held), sizes)


@rule("masked_fill")
def masked_fill(e: Emitter, c: Call) -> Value:
    return e.call("where", c.mask, e.tensor(c.value, c.x.dtype), c.x)


@rule("lerp")
def lerp(e: Emitter, c: Call) -> Value:
    return e.call("add", c.x, e.call("multiply", e.call("subtract", c.y, c.x), c.weight))


@rule("glu")
def glu(e: Emitter, c: Call) -> Value:
    value, gate = e.call("split", c.x, 2, c.axis)
    return e.call("multiply", value, e.call("sigmoid", gate))


@rule("prelu")
def prelu(e: Emitter, c: Call) -> Value:
    given = attributes(
        data_format=("str", "NHWC" if c.data_format.endswith("C") and c.x.rank > 2 else "NCHW"),
        mode=("str", "all" if c.weight.sample.size == 1 else "channel"),
    )
    return e.op("prelu", [c.x, c.weight], given, c.result, c.x.sizes)
