"""Functions that mix or move channels, and the rarer pools and dropouts."""

import math

import numpy as np

from op_table import ALL, ANY_SHAPE, FLOAT, Caveat, Row, data, given
from op_table.rows.nn.softmax import softmax
from op_table.rows.nn.windows import channels_last, windows


def row(name, reference, inputs, also=(), dtypes=FLOAT, **options):
    return Row("F." + name, reference, inputs, dtypes, kwargs=options, also=also)


def shuffle(x):
    return x[:, np.arange(x.shape[1]).reshape(2, -1).T.ravel()]


def shift(x):
    """Of clips of three frames, with one channel from each side."""
    clips = x.reshape(len(x) // 3, 3, *x.shape[1:])
    moved = clips.copy()
    moved[:, :, :2] = 0
    moved[:, 1:, 0] = clips[:, :-1, 0]
    moved[:, :-1, 1] = clips[:, 1:, 1]
    return moved.reshape(x.shape)


def maxout(x):
    return np.maximum.reduce([x[:, first::3] for first in range(3)])


def response_norm(size):
    def reference(x):
        spans = [slice(max(c - size // 2, 0), c + (size + 1) // 2) for c in range(x.shape[1])]
        sums = np.stack([(x[:, span] ** 2).sum(1) for span in spans], 1)
        return x / (2 + 0.5 * sums / size) ** 0.75

    return reference


def lp_pool(p, *window):
    return lambda x: (windows(x, *window) ** p).sum(tuple(range(2 - x.ndim, 0))) ** (1 / p)


def maxima(*spans):
    def reference(x):
        for axis, along in enumerate(spans, 2):
            x = np.stack([x.take(range(*span), axis).max(axis) for span in along], axis)
        return x

    return reference


def unpool_row(name, shape, sizes, **options):
    def reference(x, positions):
        flat = np.zeros([*shape[:2], math.prod(sizes)], x.dtype)
        np.put_along_axis(flat, positions.reshape(*shape[:2], -1), x.reshape(*shape[:2], -1), 2)
        return flat.reshape(*shape[:2], *sizes)

    rng, count = np.random.default_rng(0), math.prod(shape[2:])
    positions = [rng.permutation(math.prod(sizes))[:count] for _ in range(shape[0] * shape[1])]
    inputs = [data(*shape), given(np.reshape(positions, shape).tolist(), "int32")]
    return Row("F." + name, reference, inputs, FLOAT | {"int64"}, kwargs=options, host_only=True)


IMAGES, LAST, NO_IMAGES = data(3, 6, 2, 3), data(3, 2, 3, 6), (0, 6, 2, 3)
NHWC = {"data_format": "NHWC"}
RESPONSE = {"alpha": 0.5, "k": 2.0}
POSITIVE = {"low": 0.25}

ROWS = [
    row("channel_shuffle", shuffle, [IMAGES], [NO_IMAGES], ALL, groups=2),
    row("channel_shuffle/last", channels_last(shuffle), [LAST], (), ALL, groups=2, **NHWC),
    row("temporal_shift", shift, [data(6, 4, 2, 3)], [(0, 4, 2, 3)], ALL, seg_num=3),
    row(
        "temporal_shift/last", channels_last(shift), [data(3, 2, 3, 4)], (), ALL, seg_num=3, **NHWC
    ),
    row("maxout", maxout, [IMAGES], [NO_IMAGES], groups=3),
    row("maxout/last", channels_last(maxout), [LAST], groups=3, axis=-1),
    row(
        "local_response_norm",
        response_norm(3),
        [IMAGES],
        [NO_IMAGES, (2, 2, 3)],
        size=3,
        **RESPONSE,
    ),
    row(
        "local_response_norm/even",
        channels_last(response_norm(4)),
        [LAST],
        size=4,
        **RESPONSE,
        **NHWC,
    ),
    row(
        "lp_pool1d",
        lp_pool(2, 3, 2, [0, 1]),
        [data(2, 3, 6)],
        norm_type=2,
        kernel_size=3,
        stride=2,
        ceil_mode=True,
    ),
    row(
        "lp_pool2d",
        lp_pool(3, 2, 2, 1),
        [data(2, 3, 4, 5, **POSITIVE)],
        [(0, 3, 4, 5)],
        norm_type=3,
        kernel_size=2,
        padding=1,
    ),
    row(
        "lp_pool2d/sum",
        channels_last(lp_pool(1, 2, 1)),
        [LAST],
        norm_type=1,
        kernel_size=2,
        stride=1,
        **NHWC,
    ),
    row(
        "fractional_max_pool2d",
        maxima([(0, 2), (2, 4)], [(0, 3), (3, 6), (6, 8), (8, 11)]),
        [data(2, 2, 4, 11)],
        output_size=[2, 4],
        random_u=0.5,
    ),
    row(
        "fractional_max_pool3d",
        maxima([(0, 2), (1, 3)], [(0, 2), (2, 4)], [(0, 2), (2, 4), (3, 5)]),
        [data(1, 2, 3, 4, 5)],
        output_size=[2, 2, 3],
        kernel_size=2,
        random_u=0.5,
    ),
    unpool_row("max_unpool1d", (2, 3, 4), [8], kernel_size=2),
    unpool_row("max_unpool2d", (2, 3, 2, 3), [3, 5], kernel_size=3, stride=2, padding=1),
    unpool_row("max_unpool2d/size", (2, 3, 2, 3), [5, 7], kernel_size=2, output_size=[2, 3, 5, 7]),
    unpool_row("max_unpool3d", (1, 2, 2, 1, 2), [4, 2, 4], kernel_size=2),
    row(
        "rrelu",
        lambda x: np.where(x < 0, x * 0.375, x),
        [IMAGES],
        ANY_SHAPE,
        lower=0.25,
        upper=0.5,
        training=False,
    ),
    row("dropout1d", lambda x: x, [data(2, 3, 4)], (), ALL, training=False),
    row("alpha_dropout", lambda x: x, [IMAGES], (), ALL, training=False),
    row("feature_alpha_dropout", lambda x: x, [IMAGES], (), ALL, training=False),
    Row(
        "softmax",
        lambda x: softmax(x, 0 if x.ndim in (1, 3) else 1),
        [data(3, 5)],
        FLOAT,
        also=[(4,), (2, 3, 4), (2, 3, 4, 5)],
    ),
]

CAVEATS = {
    Caveat.ORDINARY_VALUES: ["F.lp_pool2d"],
    Caveat.OWN_SIZES: [
        *(
            "F.channel_shuffle/*",
            "F.temporal_shift/*",
            "F.maxout/*",
            "F.lp_pool1d",
            "F.lp_pool2d/*",
        ),
        *("F.fractional_max_pool2d", "F.fractional_max_pool3d"),
        *("F.max_unpool1d", "F.max_unpool2d/*", "F.max_unpool3d"),
    ],
}
