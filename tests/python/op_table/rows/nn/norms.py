"""Normalisation within a sample, and dropout of channels."""

import numpy as np

from op_table import FLOAT, LARGE, Row, data
from op_table.rows.nn.dropout import SEED, survivors


def group_norm(x, groups, weight=1.0, bias=0.0, epsilon=1e-5):
    """For channels last."""
    parts = np.split(x, groups, -1)
    over = tuple(range(1, x.ndim))
    for at, part in enumerate(parts if x.size else ()):
        deviation = np.sqrt(part.var(over, keepdims=True) + epsilon)
        parts[at] = (part - part.mean(over, keepdims=True)) / deviation
    return np.concatenate(parts, -1) * weight + bias


def channels_first(x, *arguments, **options):
    return np.moveaxis(group_norm(np.moveaxis(x, 1, -1), *arguments, **options), -1, 1)


def normalize_row(label, also=(), **options):
    p, axis, epsilon = options.get("p", 2), options.get("axis", 1), options.get("epsilon", 1e-12)

    def reference(x):
        return x / np.maximum(np.linalg.norm(x, p, axis, keepdims=True), epsilon)

    return Row("F.normalize" + label, reference, [data(4, 3, 2)], FLOAT, kwargs=options, also=also)


def dropout_row(name, shape, mask_shape, **options):
    def call(P, x):
        P.seed(SEED)
        return getattr(P.nn.functional, name.partition("/")[0])(x, 0.25, **options)

    return Row("F." + name, lambda x: x * survivors(mask_shape) / 0.75, [data(*shape)], FLOAT, call)


AFFINE = [data(2, 4, 3, 2), data(4), data(4)]

ROWS = [
    Row(
        "F.group_norm",
        lambda x, weight, bias: channels_first(x, 2, weight, bias),
        AFFINE,
        FLOAT,
        lambda P, x, weight, bias: P.nn.functional.group_norm(x, 2, 1e-5, weight, bias),
        also=[[s, s[1:2], s[1:2]] for s in [(3, 8), (0, 4, 3), (2, 2, 3, 2, 2), (3, 102, 227)]],
    ),
    Row(
        "F.group_norm/channels_last",
        lambda x: group_norm(x, 3, epsilon=0.125),
        [data(2, 3, 2, 6)],
        FLOAT,
        kwargs={"num_groups": 3, "epsilon": 0.125, "data_format": "NHWC"},
    ),
    Row(
        "F.instance_norm",
        lambda x, weight, bias: channels_first(x, x.shape[1], weight, bias),
        AFFINE,
        FLOAT,
        lambda P, x, weight, bias: P.nn.functional.instance_norm(x, weight=weight, bias=bias),
        also=[[s, s[1:2], s[1:2]] for s in [(2, 3, 5), LARGE]],
    ),
    Row(
        "F.instance_norm/channels_last",
        lambda x: group_norm(x, 3, epsilon=0.125),
        [data(2, 5, 3)],
        FLOAT,
        kwargs={"eps": 0.125, "data_format": "NLC"},
    ),
    normalize_row("", [(0, 3), LARGE]),
    normalize_row("/p", p=3, axis=-1),
    normalize_row("/epsilon", p=1, axis=0, epsilon=6.0),
    dropout_row("dropout2d", (3, 5, 2, 2), (3, 5, 1, 1)),
    dropout_row("dropout2d/channels_last", (3, 2, 2, 5), (3, 1, 1, 5), data_format="NHWC"),
    dropout_row("dropout3d", (3, 5, 2, 1, 2), (3, 5, 1, 1, 1)),
]
