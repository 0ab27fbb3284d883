"""The relatives of relu."""

import functools

import numpy as np

from op_table import ANY_SHAPE, FLOAT, INTEGER, LARGE, Caveat, Row, data


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def celu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x / alpha))


def selu(x, scale=1.0507009873554805, alpha=1.6732632423543772):
    return scale * elu(x, alpha)


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def hardsigmoid(x, slope=0.1666667, offset=0.5):
    return np.clip(slope * x + offset, 0, 1)


def prelu(x, weight, data_format="NCHW"):
    column = weight.reshape(-1, *[1] * (x.ndim - 2)) if data_format == "NCHW" else weight
    return np.where(x > 0, x, x * (column if weight.size > 1 else weight.item()))


def glu(x, axis=-1):
    value, gate = np.split(x, 2, axis)
    return value * sigmoid(gate)


def row(name, reference, also=ANY_SHAPE, inputs=None, **options):
    inputs = inputs or [data(4, 6, low=-8, high=8)]
    reference = functools.partial(reference, **options)
    return Row("F." + name, reference, inputs, FLOAT, kwargs=options, also=also)


def in_place_row(name, reference, dtypes):
    def call(P, x):
        target = x.clone()
        getattr(P.nn.functional, name)(target)
        return target

    return Row("F." + name, reference, [data(3, 5)], dtypes, call)


ROWS = [
    row("elu", elu),
    row("elu/alpha", elu, (), alpha=-0.5),
    in_place_row("elu_", elu, FLOAT),
    in_place_row("relu_", lambda x: np.maximum(x, 0), FLOAT | INTEGER),
    in_place_row("hardtanh_", lambda x: np.clip(x, -1, 1), FLOAT),
    in_place_row("leaky_relu_", lambda x: np.where(x > 0, x, 0.01 * x), FLOAT),
    in_place_row("thresholded_relu_", lambda x: np.where(x > 1, x, 0), FLOAT),
    in_place_row("softmax_", lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True), FLOAT),
    row("celu", celu, ()),
    row("celu/alpha", celu, alpha=0.5),
    row("celu/negative", celu, (), alpha=-4.0),
    row("selu", selu),
    row("selu/options", selu, (), scale=1.5, alpha=0.25),
    row("softplus", softplus),
    row("softplus/options", softplus, (), beta=2, threshold=3),
    row("softplus/negative", softplus, (), beta=-0.5, threshold=2),
    row("log_sigmoid", lambda x: -np.logaddexp(0, -x)),
    row("mish", lambda x: x * np.tanh(np.logaddexp(0, x))),
    row("swish", lambda x: x * sigmoid(x), ()),
    row("softsign", lambda x: x / (1 + np.abs(x))),
    row("relu6", lambda x: np.clip(x, 0, 6)),
    row("hardtanh", lambda x: np.clip(x, -1, 1)),
    row("hardtanh/bounds", lambda x, min, max: np.clip(x, min, max), (), min=-4.5, max=2.25),
    row("hardsigmoid", hardsigmoid),
    row("hardsigmoid/options", hardsigmoid, (), slope=0.125, offset=0.25),
    row(
        "hardsigmoid/constant",
        hardsigmoid,
        (),
        [data(3, 5, low=-5, high=5, grad=False)],
        slope=0.125,
    ),
    row("hardswish", lambda x: x * np.clip(x + 3, 0, 6) / 6),
    row("hardshrink", lambda x, threshold: x * (np.abs(x) >= threshold), threshold=2.5),
    row(
        "softshrink",
        lambda x, threshold: np.sign(x) * np.maximum(np.abs(x) - threshold, 0),
        threshold=2.5,
    ),
    row("tanhshrink", lambda x: x - np.tanh(x)),
    row("thresholded_relu", lambda x, value: np.where(x > 1, x, value), value=-0.5),
    row("prelu", prelu, [[(4, 3), (3,)], [LARGE, LARGE[1:2]]], [data(2, 3, 4, 2), data(3)]),
    row("prelu/shared", prelu, [[(), (1,)], [(5,), ()], [(0, 3), (1,)]], [data(3, 5), data(1)]),
    row("prelu/channels_last", prelu, (), [data(2, 4, 2, 3), data(3)], data_format="NHWC"),
    row("glu", glu, [(0, 2), (3, 101, 226)]),
    row("glu/axis", glu, [(2, 3, 5)], axis=0),
]

CAVEATS = {
    Caveat.FIXED_INPUT: ["F.hardsigmoid/constant"],  # It has a kernel of its own.
    Caveat.ORDINARY_VALUES: ["F.thresholded_relu"],
}
