"""Convolution, pooling and batch norm."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from op_table import FLOAT, Caveat, Row, data, same


def windows(x, kernel, stride=1, padding=0, dilation=1, fill=0):
    """[N, C, positions..., taps...]. `padding` is one number, or both ends of each axis."""
    axes = x.ndim - 2
    kernel, stride, dilation = (np.broadcast_to(v, axes) for v in (kernel, stride, dilation))
    ends = np.broadcast_to(padding, 2 * axes).reshape(axes, 2)
    x = np.pad(x, [(0, 0), (0, 0), *ends], constant_values=fill)
    view = sliding_window_view(x, (kernel - 1) * dilation + 1, tuple(range(2, x.ndim)))
    return view[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def convolve(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    axes = x.ndim - 2
    patches = windows(x, weight.shape[2:], stride, padding, dilation)
    summed = [1, *range(-axes, 0)]
    pairs = zip(np.split(patches, groups, 1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.tensordot(p, w, (summed, summed)) for p, w in pairs], -1)
    return np.moveaxis(y if bias is None else y + bias, -1, 1)


def max_pool(x, kernel, stride, padding=0):
    return windows(x, kernel, stride, padding, fill=-np.inf).max((-2, -1))


def max_pool_with_mask(x, kernel, stride, padding=0):
    def flat(array, fill):
        view = windows(array, kernel, stride, padding, fill=fill)
        return view.reshape(*view.shape[:4], view.shape[4] * view.shape[5])

    positions = np.broadcast_to(np.arange(x.shape[2] * x.shape[3]).reshape(x.shape[2:]), x.shape)
    values = flat(x, -np.inf)
    mask = np.take_along_axis(flat(positions, -1), values.argmax(-1)[..., None], -1)
    return values.max(-1), mask[..., 0]


def avg_pool(x, kernel, stride, padding=0, exclusive=True):
    counted = windows(np.ones_like(x), kernel, stride, padding, fill=not exclusive)
    return windows(x, kernel, stride, padding).sum((-2, -1)) / counted.sum((-2, -1))


def normalise(x, weight=1, bias=0, mean=None, variance=None):
    x = np.moveaxis(x, 1, -1)
    if mean is None and x.size:
        mean, variance = (f(x, tuple(range(x.ndim - 1))) for f in (np.mean, np.var))
    y = (x - mean) / np.sqrt(variance + 1e-5) * weight + bias if x.size else x
    return np.moveaxis(y, -1, 1)


def channels_last(reference):
    return lambda x, *rest: np.moveaxis(reference(np.moveaxis(x, -1, 1), *rest), 1, -1)


def conv_row(name, shapes, also=(), **options):
    def reference(*arrays):
        return convolve(*arrays, **options)

    inputs = [data(*shape, low=-1, high=1) for shape in shapes]
    return Row(name, reference, inputs, FLOAT, kwargs=options, also=also)


def train_batch_norm(axis, **options):
    def call(P, x, *parameters):
        mean, variance = (P.ones([x.shape[axis]]).astype(x.dtype) for _ in range(2))
        return P.nn.functional.batch_norm(x, mean, variance, *parameters, training=True, **options)

    return call


def with_parameters(*shapes):
    return [[shape, shape[1:2], shape[1:2]] for shape in shapes]


IMAGES = [(0, 2, 4, 4), (1, 1, 6, 41), (2, 19, 5, 4), (3, 35, 30, 31)]

ROWS = [
    conv_row(
        "F.conv2d",
        [(2, 3, 5, 6), (4, 3, 3, 2), (4,)],
        [
            [(0, 3, 4, 4), (2, 3, 3, 3), (2,)],
            [(2, 0, 4, 4), (2, 0, 3, 3), (2,)],
            [(2, 3, 4, 4), (0, 3, 3, 3), (0,)],
            [(1, 1, 1, 1), (1, 1, 1, 1), (1,)],
            [(3, 35, 19, 18), (83, 35, 3, 3), (83,)],
        ],
        padding=1,
    ),
    conv_row(
        "F.conv2d/spaced",
        [(2, 4, 9, 8), (6, 2, 3, 2)],
        [[(2, 64, 23, 30), (40, 32, 2, 4)]],
        stride=[2, 3],
        padding=[1, 0, 2, 3],
        dilation=[2, 2],
        groups=2,
    ),
    conv_row("F.conv2d/depthwise", [(2, 19, 5, 6), (19, 1, 3, 3), (19,)], stride=2, groups=19),
    Row(
        "F.conv2d/NHWC same",
        channels_last(lambda x, weight: convolve(x, weight, None, 2, [0, 1, 1, 1])),
        [data(2, 6, 5, 3), data(4, 3, 3, 3)],
        FLOAT,
        kwargs={"stride": 2, "padding": "same", "data_format": "NHWC"},
    ),
    conv_row(
        "F.conv1d",
        [(2, 4, 11), (6, 2, 3), (6,)],
        [[(1, 6, 5000), (34, 3, 5), (34,)]],
        stride=2,
        padding=[1, 2],
        dilation=3,
        groups=2,
    ),
    Row(
        "F.max_pool2d",
        lambda x: max_pool(x, 2, 2),
        [data(2, 3, 5, 6)],
        FLOAT,
        kwargs={"kernel_size": 2},
        also=IMAGES,
    ),
    Row(
        "F.max_pool2d/mask",
        lambda x: max_pool_with_mask(x, [3, 2], [2, 1], [1, 0, 1, 1]),
        [data(2, 3, 5, 6)],
        FLOAT,
        call=lambda P, x: P.nn.functional.max_pool2d(x, [3, 2], [2, 1], [1, 0, 1, 1], True),
        result=(same, "int32"),
        also=IMAGES,
    ),
    Row(
        "F.max_pool2d/NHWC ceil",
        channels_last(lambda x: max_pool(x, 3, 3, [0, 2, 0, 1])),
        [data(2, 7, 5, 3)],
        FLOAT,
        kwargs={"kernel_size": 3, "ceil_mode": True, "data_format": "NHWC"},
    ),
    Row(
        "F.avg_pool2d",
        lambda x: avg_pool(x, 3, [1, 2], 1),
        [data(2, 3, 5, 6)],
        FLOAT,
        kwargs={"kernel_size": 3, "stride": [1, 2], "padding": 1},
        also=IMAGES,
    ),
    Row(
        "F.avg_pool2d/inclusive",
        lambda x: avg_pool(x, [2, 3], [2, 3], 1, exclusive=False) * 6 / 4,
        [data(2, 3, 5, 6)],
        FLOAT,
        kwargs={"kernel_size": [2, 3], "padding": 1, "exclusive": False, "divisor_override": 4},
    ),
    Row(
        "F.batch_norm/training",
        normalise,
        [data(3, 4, 2, 5), data(4), data(4)],
        FLOAT,
        call=train_batch_norm(1),
        also=with_parameters((7, 19), (4, 3, 37), (5, 1, 2, 3), (0, 3), (9, 35, 20, 21)),
    ),
    Row(
        "F.batch_norm/NLC bare",
        channels_last(normalise),
        [data(3, 5, 4)],
        FLOAT,
        call=train_batch_norm(-1, data_format="NLC"),
        also=[(40, 100, 35)],
    ),
    Row(
        "F.batch_norm",
        lambda x, mean, variance, weight, bias: normalise(x, weight, bias, mean, variance),
        [data(3, 4, 2, 5), data(4, grad=False), data(4, low=0.5, grad=False), data(4), data(4)],
        FLOAT,
    ),
]

CAVEATS = {
    Caveat.OWN_SIZES: ["F.conv2d/*", "F.conv1d", "F.max_pool2d/*", "F.avg_pool2d/*"],
    Caveat.ORDINARY_VALUES: ["F.max_pool2d/*"],
    Caveat.FIXED_INPUT: [
        "F.batch_norm",  # The running statistics are constants.
    ],
}
