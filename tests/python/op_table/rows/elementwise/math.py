import math
import operator

import numpy as np

from op_table import (
    ALL,
    ANY_SHAPE,
    BOOL,
    COMPLEX,
    FLOAT,
    INTEGER,
    LARGE,
    REAL,
    Caveat,
    Row,
    data,
    floating,
    mask,
    real_part,
    same,
)

NUMBER = ALL - BOOL
ANY = (-3, 3)
POSITIVE = (0.2, 4)
UNIT = (-0.9, 0.9)
# Long enough for whole vectors and a tail.
SHAPE = (3, 23)
BROADCASTS = [[(4, 1, 5), (3, 1)], [(), (2, 19)], [(2, 19), ()], [(2, 3, 4, 5), (3, 1, 1)]]
BROADCASTS += [[(0, 1), (3,)], [LARGE, LARGE[-1:]]]

erf = np.vectorize(math.erf, otypes=[float])


def unary(name, reference, dtypes, domain=ANY, result=same, grad=True, **kwargs):
    inputs = [data(*SHAPE, low=domain[0], high=domain[1], grad=grad)]
    return Row(name, reference, inputs, dtypes, kwargs=kwargs, result=result, also=ANY_SHAPE)


def analytic(name, reference, domain=ANY, dtypes=ALL):
    """A function that turns bools and integers into floats."""
    return unary(name, lambda x: reference(x + 0.0), dtypes, domain, floating)


def binary(name, reference, dtypes, first=ANY, second=ANY, result=same, grad=True):
    inputs = [data(*SHAPE, low=low, high=high, grad=grad) for low, high in (first, second)]
    return Row(name, reference, inputs, dtypes, result=result, also=[*ANY_SHAPE, *BROADCASTS])


def predicate(name, reference, dtypes):
    return binary(name, reference, dtypes, result="bool", grad=False)


def expression(name, function, dtypes, count=1, domain=ANY, result=same):
    """An operator, which reads the same on arrays and on tensors."""
    inputs = [data(*SHAPE, low=domain[0], high=domain[1])] * count
    return Row(
        f"Tensor.{name}", function, inputs, dtypes, lambda P, *xs: function(*xs), None, result
    )


def cast(target):
    def reference(x):
        return x if target in COMPLEX | BOOL else x.real

    # Finite differences cannot see through a narrower result. Negative floats have no uint8.
    return unary(f"cast/{target}", reference, ALL, (0, 100), target, grad=False, dtype=target)


def counting(dtype):
    """A `result` rule for arithmetic with a Python int."""
    return "int64" if dtype == "bool" else dtype


def angular(dtype):
    return "float64" if dtype in ("int32", "int64") else floating(dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


ROWS = [
    *(cast(target) for target in sorted(ALL)),
    unary("cast", lambda x: x, ALL, result="complex128", dtype="complex128"),
    unary("cast/real", np.real, ALL, result="float64", dtype="float64"),
    unary("clone", np.copy, ALL),
    unary("Tensor.contiguous", np.copy, ALL),
    unary("abs", np.abs, NUMBER, result=real_part),
    unary("neg", np.negative, NUMBER),
    unary("sign", np.sign, INTEGER | FLOAT),
    unary("square", np.square, NUMBER),
    analytic("reciprocal", np.reciprocal, POSITIVE),
    analytic("sqrt", np.sqrt, POSITIVE),
    analytic("rsqrt", lambda x: x**-0.5, POSITIVE),
    analytic("exp", np.exp),
    analytic("expm1", np.expm1),
    analytic("log", np.log, POSITIVE),
    analytic("log1p", np.log1p, (-0.8, 4)),
    analytic("log2", np.log2, POSITIVE),
    analytic("log10", np.log10, POSITIVE),
    analytic("sin", np.sin),
    analytic("cos", np.cos),
    analytic("tan", np.tan, (-1.3, 1.3)),
    analytic("asin", np.arcsin, UNIT),
    analytic("acos", np.arccos, UNIT),
    analytic("atan", np.arctan, (0.2, 3)),
    analytic("sinh", np.sinh),
    analytic("cosh", np.cosh),
    analytic("tanh", np.tanh),
    analytic("asinh", np.arcsinh, (0.2, 3)),
    analytic("acosh", np.arccosh, (1.2, 4)),
    analytic("atanh", np.arctanh, UNIT),
    analytic("erf", erf, dtypes=REAL),
    unary("floor", np.floor, REAL),
    unary("ceil", np.ceil, REAL),
    unary("round", np.round, REAL),
    unary("round/decimals", lambda x: np.round(x + 0.0, 1), REAL, decimals=1),
    unary("assign", np.copy, ALL),
    unary("numel", np.size, ALL, result="int64", grad=False),
    unary("trunc", np.trunc, REAL),
    unary("isnan", np.isnan, ALL, result="bool", grad=False),
    unary("isinf", np.isinf, ALL, result="bool", grad=False),
    unary("isfinite", np.isfinite, ALL, result="bool", grad=False),
    unary("logical_not", np.logical_not, ALL, result="bool", grad=False),
    unary("bitwise_not", np.invert, BOOL | INTEGER),
    unary("conj", np.conj, ALL),
    unary("real", np.real, ALL, result=real_part),
    unary("imag", np.imag, ALL, result=real_part),
    unary("F.relu", lambda x: np.maximum(x, 0), INTEGER | FLOAT),
    analytic("sigmoid", sigmoid, dtypes=REAL),
    analytic("F.silu", lambda x: x * sigmoid(x), dtypes=REAL),
    analytic("F.gelu", lambda x: x / 2 * (1 + erf(x / math.sqrt(2))), dtypes=REAL),
    unary("F.gelu/tanh", tanh_gelu, REAL, result=floating, approximate=True),
    analytic("F.leaky_relu", lambda x: np.where(x > 0, x, 0.01 * x), dtypes=REAL),
    binary("add", np.add, ALL),
    binary("subtract", np.subtract, NUMBER),
    Row("add/alpha", lambda x, y: x + 2 * y, [data(3, 5), data(5)], NUMBER, kwargs={"alpha": 2}),
    Row(
        "divide/trunc",
        lambda x, y: np.trunc(x / y),
        [data(*SHAPE, low=-9, high=9), data(*SHAPE, low=1, high=4)],
        INTEGER | FLOAT,
        kwargs={"rounding_mode": "trunc"},
    ),
    binary("multiply", np.multiply, ALL),
    binary("divide", np.divide, ALL, second=(1, 4), result=floating),
    Row("true_divide", np.divide, [data(3, 5), data(5, low=1)], ALL, result=floating),
    Row("positive", np.copy, [data(3, 5)], NUMBER),
    binary("floor_divide", np.floor_divide, INTEGER | FLOAT, (-9, 9), (1, 4)),
    binary("remainder", np.remainder, INTEGER | FLOAT, (-9, 9), (1, 4)),
    binary("pow", np.power, NUMBER, POSITIVE, (0, 3)),
    binary("maximum", np.maximum, REAL),
    binary("minimum", np.minimum, REAL),
    binary("atan2", lambda y, x: np.arctan2(y + 0.0, x + 0.0), REAL, POSITIVE, result=angular),
    predicate("equal", np.equal, ALL),
    predicate("not_equal", np.not_equal, ALL),
    predicate("less_than", np.less, REAL),
    predicate("less_equal", np.less_equal, REAL),
    predicate("greater_than", np.greater, REAL),
    predicate("greater_equal", np.greater_equal, REAL),
    predicate("logical_and", np.logical_and, ALL),
    predicate("logical_or", np.logical_or, ALL),
    predicate("logical_xor", np.logical_xor, ALL),
    binary("bitwise_and", np.bitwise_and, BOOL | INTEGER),
    binary("bitwise_or", np.bitwise_or, BOOL | INTEGER),
    binary("bitwise_xor", np.bitwise_xor, BOOL | INTEGER),
    binary(
        "complex",
        lambda real, imag: real + 1j * imag,
        FLOAT,
        result=lambda dtype: "complex128" if dtype == "float64" else "complex64",
    ),
    Row(
        "where",
        np.where,
        [mask(*SHAPE), data(*SHAPE), data(*SHAPE)],
        ALL,
        also=[*ANY_SHAPE, [(4, 1, 1), (3, 1), (5,)], [(), (3,), ()]],
    ),
    Row(
        "where/scalar",
        lambda condition, x: np.where(condition, x, 2),
        [mask(*SHAPE), data(*SHAPE)],
        ALL,
        kwargs={"y": 2},
        result=counting,
    ),
    Row(
        "masked_fill",
        lambda x, chosen: np.where(chosen, 2, x),
        [data(*SHAPE), mask(SHAPE[-1])],
        ALL,
        kwargs={"value": 2},
        also=ANY_SHAPE,
    ),
    Row(
        "masked_fill/tensor",
        lambda x, chosen, value: np.where(chosen, value, x),
        [data(*SHAPE), mask(*SHAPE), data()],
        ALL,
    ),
    unary("clip", lambda x: np.clip(x, 0, 2), REAL, result=counting, min=0, max=2),
    unary("clip/above", lambda x: np.minimum(x, 1), REAL, result=counting, max=1),
    Row("clip/tensors", np.clip, [data(*SHAPE), data(high=0), data(low=1)], REAL),
    unary("scale", lambda x: x * 3 + 2, ALL, scale=3, bias=2),
    unary("scale/bias_first", lambda x: (x + 2) * 3, ALL, scale=3, bias=2, bias_after_scale=False),
    expression("__neg__", operator.neg, NUMBER),
    expression("__abs__", abs, NUMBER, result=real_part),
    expression("__invert__", operator.invert, BOOL | INTEGER),
    expression("__add__", lambda x: x + 2, ALL, result=counting),
    expression("__radd__", lambda x: 0.5 + x, ALL, result=floating),
    expression("__sub__", lambda x: x - 0.5, ALL, result=floating),
    expression("__rsub__", lambda x: 5 - x, ALL, result=counting),
    expression("__mul__", lambda x: x * 0.25, ALL, result=floating),
    expression("__rmul__", lambda x: 3 * x, ALL, result=counting),
    expression("__mul__/itself", lambda x: x * x, ALL),
    expression("__truediv__", lambda x: x / 3, ALL, result=floating),
    expression("__rtruediv__", lambda x: 3 / x, ALL, domain=POSITIVE, result=floating),
    expression("__floordiv__", lambda x: x // 2, REAL, result=counting),
    expression("__rfloordiv__", lambda x: 7 // x, REAL, domain=(1, 4), result=counting),
    expression("__mod__", lambda x: x % 2, REAL, result=counting),
    expression("__rmod__", lambda x: 7 % x, REAL, domain=(1, 4), result=counting),
    expression("__pow__/2", lambda x: x**2, ALL, result=counting),
    expression("__pow__/3", lambda x: x**3, ALL, result=counting),
    expression("__pow__/0", lambda x: x**0, ALL, result=counting),
    expression("__pow__/root", lambda x: x**0.5, ALL, domain=POSITIVE, result=floating),
    expression("__pow__/negative", lambda x: x**-1.5, ALL, domain=POSITIVE, result=floating),
    expression("__rpow__", lambda x: 1.5**x, ALL, result=floating),
    expression("__and__", operator.and_, BOOL | INTEGER, count=2),
    expression("__or__", operator.or_, BOOL | INTEGER, count=2),
    expression("__xor__", operator.xor, BOOL | INTEGER, count=2),
    expression("__eq__", lambda x: x == 1, ALL, result="bool"),
    expression("__ne__", lambda x: x != 1, ALL, result="bool"),
    expression("__lt__", lambda x: x < 1, REAL, result="bool"),
    expression("__le__", lambda x: x <= 1, REAL, result="bool"),
    expression("__gt__", lambda x: x > 0.5, REAL, result="bool"),
    expression("__ge__", lambda x: x >= 1, REAL, result="bool"),
]

CAVEATS = {
    Caveat.ORDINARY_VALUES: ["rsqrt", "atan2"],
    Caveat.FIXED_INPUT: [
        # Differences cannot see through rounding. "cast" and "cast/real" check the same op.
        *(f"cast/{dtype}" for dtype in FLOAT | COMPLEX),
    ],
}
