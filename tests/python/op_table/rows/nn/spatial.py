"""Adaptive, 1-D and 3-D pools, 3-D and transposed convolution, padding and resampling."""

import math

import numpy as np

from op_table import ALL, COMPLEX, FLOAT, Caveat, Row, data, same
from op_table.rows.nn.windows import channels_last, conv_row, windows


def pooled(x, kernel, stride, padding, fill):
    """[N, C, positions..., taps]"""
    view = windows(x, kernel, stride, padding, fill=fill)
    return view.reshape(*view.shape[: x.ndim], math.prod(view.shape[x.ndim :]))


def numbered(x):
    return np.broadcast_to(np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:]), x.shape)


def max_pool(x, kernel, stride, padding=0):
    values = pooled(x, kernel, stride, padding, -np.inf)
    places = pooled(numbered(x), kernel, stride, padding, -1)
    return values.max(-1), np.take_along_axis(places, values.argmax(-1)[..., None], -1)[..., 0]


def avg_pool(x, kernel, stride, padding=0, exclusive=True):
    counts = pooled(np.ones_like(x), kernel, stride, padding, not exclusive).sum(-1)
    return pooled(x, kernel, stride, padding, 0).sum(-1) / counts


def adaptive(x, sizes):
    """The means, the maxima and their positions."""
    means, maxima, mask = (np.zeros((*x.shape[:2], *sizes)) for _ in range(3))
    for at in np.ndindex(*sizes):
        spans = zip(at, x.shape[2:], sizes, strict=True)
        key = [slice(math.floor(i * n / m), math.ceil((i + 1) * n / m)) for i, n, m in spans]
        count = math.prod(part.stop - part.start for part in key)
        values, places = (a[(..., *key)].reshape(*x.shape[:2], count) for a in (x, numbered(x)))
        means[(..., *at)], maxima[(..., *at)] = values.mean(-1), values.max(-1)
        mask[(..., *at)] = np.take_along_axis(places, values.argmax(-1)[..., None], -1)[..., 0]
    return means, maxima, mask


def conv_transpose(x, weight, bias=0, stride=1, padding=0, output_padding=0, dilation=1, groups=1):
    axes = x.ndim - 2
    stride, dilation, extra = (np.broadcast_to(v, axes) for v in (stride, dilation, output_padding))
    ends = np.broadcast_to(padding, 2 * axes).reshape(axes, 2)
    reach = (np.array(x.shape[2:]) - 1) * stride + 1
    sizes = reach + (np.array(weight.shape[2:]) - 1) * dilation + extra
    y = np.zeros((len(x), *sizes, weight.shape[1] * groups))
    for tap in np.ndindex(weight.shape[2:]):
        pairs = zip(np.split(x, groups, 1), np.split(weight[(..., *tap)], groups), strict=True)
        key = map(slice, tap * dilation, tap * dilation + reach, stride)
        y[(slice(None), *key)] += np.concatenate([np.tensordot(a, w, (1, 0)) for a, w in pairs], -1)
    return np.moveaxis(y[(slice(None), *map(slice, ends[:, 0], sizes - ends[:, 1]))] + bias, -1, 1)


def keys(distance, a):
    d = np.abs(distance)
    near, far = np.polyval([a + 2, -a - 3, 0, 1], d), np.polyval([a, -5 * a, 8 * a, -4 * a], d)
    return np.select([d <= 1, d < 2], [near, far])


def nearest(n, at):
    return np.eye(n)[at.astype(int)]


def linear(n, at):
    return np.stack([np.interp(at, np.arange(n), unit) for unit in np.eye(n)], 1)


def cubic(n, at):
    return keys(at[:, None] - np.arange(-3, n + 3), -0.75) @ np.pad(
        np.eye(n), [(3, 3), (0, 0)], "edge"
    )


def smoothed(kernel):
    def matrix(n, at):
        weights = kernel((at[:, None] - np.arange(n)) / max(n / len(at), 1))
        return weights / weights.sum(1, keepdims=True)

    return matrix


def centres(n, m):
    return (np.arange(m) + 0.5) * n / m - 0.5


def starts(n, m):
    return np.arange(m) * n / m


def corners(n, m):
    return np.linspace(0, n - 1, m)


def resized(sizes, matrix, places):
    def reference(x):
        for m in sizes:
            x = np.tensordot(x, matrix(x.shape[2], places(x.shape[2], m)), (2, 1))
        return x

    return reference


def unfold(x, kernel, stride=1, padding=0, dilation=1):
    view = windows(x, kernel, stride, padding, dilation).transpose(0, 1, 4, 5, 2, 3)
    return view.reshape(len(x), math.prod(view.shape[1:4]), math.prod(view.shape[4:]))


def fold(x, sizes, *window):
    places = unfold(np.arange(1, math.prod(sizes) + 1).reshape(1, 1, *sizes), *window)[0]
    columns = x.reshape(len(x), -1, *places.shape)
    sums = np.zeros((*columns.shape[:2], math.prod(sizes) + 1), x.dtype)
    np.add.at(sums, (..., places), columns)
    return sums[..., 1:].reshape(*sums.shape[:2], *sizes)


def pixel_shuffle(x, r):
    y = np.zeros((len(x), x.shape[1] // r**2, x.shape[2] * r, x.shape[3] * r), x.dtype)
    for i, j in np.ndindex(r, r):
        y[..., i::r, j::r] = x[:, i * r + j :: r**2]
    return y


def pixel_unshuffle(x, r):
    y = np.stack([x[..., i::r, j::r] for i, j in np.ndindex(r, r)], 2)
    return y.reshape(len(x), x.shape[1] * r**2, *y.shape[3:])


def row(name, reference, shape, dtypes=FLOAT, also=(), **options):
    result = (same, "int32") if options.get("return_mask") else same
    return Row(f"F.{name}", reference, [data(*shape)], dtypes, None, options, result, also)


def adaptive_rows(shape, sizes, also):
    name, options = f"pool{len(sizes)}d", {"also": also, "output_size": sizes}
    yield row(f"adaptive_avg_{name}", lambda x: adaptive(x, sizes)[0], shape, **options)
    options["return_mask"] = True
    yield row(f"adaptive_max_{name}", lambda x: adaptive(x, sizes)[1:], shape, **options)


def transpose_row(name, shapes, also=(), **options):
    inputs = [data(*shape, low=-1, high=1) for shape in shapes]
    return Row(
        name, lambda *xs: conv_transpose(*xs, **options), inputs, FLOAT, None, options, also=also
    )


def pad_row(label, shape, widths, numpy_mode="constant", also=(), **options):
    filler = {"constant_values": options["value"]} if "value" in options else {}
    return row(
        f"pad/{label}",
        lambda x: np.pad(x, widths, numpy_mode, **filler),
        shape,
        ALL,
        also,
        **options,
    )


def resize_row(label, shape, size, matrix, places, also=(), **options):
    dtypes = ALL if matrix is nearest else FLOAT
    options |= {"mode": label.split()[0], "size": size}
    return row(
        f"interpolate/{label}", resized(size, matrix, places), shape, dtypes, also, **options
    )


LINE, IMAGE, VOLUME = (2, 3, 11), (2, 3, 5, 7), (2, 2, 4, 5, 3)
LINES, IMAGES = [(0, 2, 6), (3, 35, 700)], [(0, 2, 4, 4), (3, 35, 30, 31)]
VOLUMES = [(0, 2, 4, 4, 4), (2, 19, 12, 13, 14)]
NONE = (0, 0)

ROWS = [
    *adaptive_rows(LINE, [4], LINES),
    *adaptive_rows(IMAGE, [3, 4], [(1, 2, 6, 8), (1, 2, 2, 1), *IMAGES]),
    *adaptive_rows(VOLUME, [3, 2, 3], VOLUMES),
    row("adaptive_avg_pool2d/global", lambda x: adaptive(x, [1, 1])[0], IMAGE, output_size=1),
    row(
        "adaptive_avg_pool2d/NHWC",
        channels_last(lambda x: adaptive(x, [3, 2])[0]),
        IMAGE,
        output_size=[None, 2],
        data_format="NHWC",
    ),
    row("adaptive_max_pool2d/plain", lambda x: adaptive(x, [2, 2])[1], IMAGE, output_size=2),
    row(
        "max_pool1d",
        lambda x: max_pool(x, 3, 2, 1),
        LINE,
        also=LINES,
        kernel_size=3,
        stride=2,
        padding=1,
        return_mask=True,
    ),
    row(
        "max_pool3d",
        lambda x: max_pool(x, [3, 2, 2], [2, 1, 2], 1),
        VOLUME,
        also=VOLUMES,
        kernel_size=[3, 2, 2],
        stride=[2, 1, 2],
        padding=1,
        return_mask=True,
    ),
    row(
        "max_pool3d/NDHWC ceil",
        channels_last(lambda x: max_pool(x, 2, 2, [0, 1, 0, 0, 0, 1])[0]),
        (2, 3, 4, 5, 2),
        kernel_size=2,
        ceil_mode=True,
        data_format="NDHWC",
    ),
    row(
        "avg_pool1d",
        lambda x: avg_pool(x, 3, 2, 1),
        LINE,
        also=LINES,
        kernel_size=3,
        stride=2,
        padding=1,
    ),
    row(
        "avg_pool3d",
        lambda x: avg_pool(x, 3, [2, 1, 2], 1),
        VOLUME,
        also=VOLUMES,
        kernel_size=3,
        stride=[2, 1, 2],
        padding=1,
    ),
    row(
        "avg_pool3d/inclusive",
        lambda x: avg_pool(x, 2, 2, 1, exclusive=False) * 8 / 5,
        VOLUME,
        kernel_size=2,
        padding=1,
        exclusive=False,
        divisor_override=5,
    ),
    conv_row(
        "F.conv3d",
        [(2, 2, 4, 5, 3), (3, 2, 3, 2, 2), (3,)],
        [
            [(2, 19, 9, 10, 11), (35, 19, 3, 3, 3), (35,)],
            [(2, 32, 8, 9, 10), (4, 32, 3, 2, 3), (4,)],
        ],
        padding=1,
    ),
    conv_row(
        "F.conv3d/spaced",
        [(1, 4, 6, 5, 4), (6, 2, 2, 3, 2)],
        stride=[2, 1, 3],
        padding=[1, 0, 2, 1, 0, 1],
        dilation=[2, 2, 1],
        groups=2,
    ),
    transpose_row(
        "F.conv1d_transpose",
        [(2, 4, 6), (4, 3, 3), (6,)],
        stride=3,
        padding=[1, 2],
        dilation=2,
        groups=2,
    ),
    transpose_row(
        "F.conv2d_transpose",
        [(2, 3, 4, 5), (3, 2, 3, 2), (2,)],
        [
            [(0, 3, 4, 4), (3, 2, 3, 3), (2,)],
            [(3, 35, 19, 18), (35, 19, 4, 4), (19,)],
            [(3, 64, 19, 18), (64, 3, 3, 3), (3,)],
        ],
        stride=2,
        padding=1,
        output_padding=[1, 0],
    ),
    transpose_row("F.conv2d_transpose/depthwise", [(2, 5, 3, 4), (5, 1, 2, 2)], stride=3, groups=5),
    Row(
        "F.conv2d_transpose/NHWC sized",
        channels_last(lambda x, weight: conv_transpose(x, weight, 0, 2, 0, [0, 1])),
        [data(2, 3, 4, 3), data(3, 2, 3, 3)],
        FLOAT,
        kwargs={"stride": 2, "output_size": [7, 10], "data_format": "NHWC"},
    ),
    transpose_row(
        "F.conv3d_transpose",
        [(2, 2, 3, 2, 3), (2, 3, 2, 3, 2), (3,)],
        stride=[2, 1, 2],
        padding=[1, 0, 0, 1, 1, 1],
    ),
    pad_row("spatial", IMAGE, [NONE, NONE, (3, 0), (1, 2)], also=IMAGES, pad=[1, 2, 3, 0], value=1),
    pad_row("every axis", (3, 4), [(1, 2), (3, 0)], pad=[1, 2, 3, 0]),
    pad_row("from the right", (3, 4), [(3, 0), (1, 2)], pad=[1, 2, 3, 0], pad_from_left_axis=False),
    pad_row("last axis", IMAGE, [NONE, NONE, NONE, (1, 2)], pad=[1, 2]),
    pad_row("NLC", LINE, [NONE, (1, 2), NONE], pad=[1, 2], data_format="NLC"),
    pad_row(
        "reflect",
        IMAGE,
        [NONE, NONE, (3, 0), (1, 2)],
        "reflect",
        IMAGES,
        pad=[1, 2, 3, 0],
        mode="reflect",
    ),
    pad_row(
        "replicate",
        VOLUME,
        [NONE, (0, 3), (2, 0), (1, 2), NONE],
        "edge",
        pad=[1, 2, 2, 0, 0, 3],
        mode="replicate",
        data_format="NDHWC",
    ),
    pad_row("circular", (2, 3, 4), [NONE, NONE, (9, 2)], "wrap", pad=[9, 2], mode="circular"),
    row(
        "pad/negative",
        lambda x: np.pad(x[..., :-1, 2:], [NONE, NONE, (1, 0), (0, 1)]),
        IMAGE,
        ALL,
        pad=[-2, 1, 1, -1],
    ),
    row(
        "zeropad2d",
        lambda x: np.pad(x, [NONE, NONE, (0, 1), (1, 2)]),
        IMAGE,
        ALL,
        padding=[1, 2, 0, 1],
    ),
    resize_row("nearest", IMAGE, [8, 4], nearest, starts, IMAGES),
    resize_row("nearest volume", VOLUME, [3, 10, 4], nearest, starts),
    resize_row("linear", LINE, [17], linear, centres),
    resize_row("bilinear", IMAGE, [9, 4], linear, centres, IMAGES),
    resize_row("bilinear corners", IMAGE, [3, 11], linear, corners, align_corners=True),
    resize_row("bilinear starts", IMAGE, [9, 4], linear, starts, align_mode=1),
    resize_row("trilinear", VOLUME, [3, 7, 4], linear, centres),
    resize_row("bicubic", IMAGE, [9, 4], cubic, centres),
    resize_row("bicubic corners", IMAGE, [3, 11], cubic, corners, align_corners=True),
    resize_row(
        "bilinear antialias",
        (1, 2, 5, 17),
        [7, 5],
        smoothed(lambda d: np.maximum(1 - abs(d), 0)),
        centres,
        antialias=True,
    ),
    resize_row(
        "bicubic antialias",
        (1, 2, 5, 17),
        [7, 5],
        smoothed(lambda d: keys(d, -0.5)),
        centres,
        antialias=True,
    ),
    row("interpolate/area", lambda x: adaptive(x, [2, 3])[0], IMAGE, size=[2, 3], mode="area"),
    row(
        "upsample",
        channels_last(resized([5, 8], linear, lambda n, m: (np.arange(m) + 0.5) / 1.7 - 0.5)),
        IMAGE,
        scale_factor=1.7,
        mode="bilinear",
        data_format="NHWC",
    ),
    row(
        "unfold",
        lambda x: unfold(x, [2, 3], [2, 1], [1, 2, 0, 1], [1, 2]),
        IMAGE,
        ALL,
        IMAGES,
        kernel_sizes=[2, 3],
        strides=[2, 1],
        paddings=[1, 0, 2, 1],
        dilations=[1, 2],
    ),
    Row(
        "F.fold",
        lambda x: fold(x, [4, 5], [2, 3], [2, 1], 1),
        [data(2, 12, 15)],
        FLOAT | COMPLEX,
        kwargs={"output_sizes": [4, 5], "kernel_sizes": [2, 3], "strides": [2, 1], "paddings": 1},
    ),
    row("pixel_shuffle", lambda x: pixel_shuffle(x, 2), (2, 8, 3, 2), ALL, upscale_factor=2),
    row(
        "pixel_shuffle/NHWC",
        channels_last(lambda x: pixel_shuffle(x, 2)),
        (2, 3, 2, 8),
        ALL,
        upscale_factor=2,
        data_format="NHWC",
    ),
    row("pixel_unshuffle", lambda x: pixel_unshuffle(x, 2), (2, 3, 4, 6), ALL, downscale_factor=2),
    row(
        "pixel_unshuffle/NHWC",
        channels_last(lambda x: pixel_unshuffle(x, 2)),
        (2, 4, 6, 3),
        ALL,
        downscale_factor=2,
        data_format="NHWC",
    ),
]

CAVEATS = {
    Caveat.OWN_SIZES: [
        *("F.adaptive_avg_pool2d/*", "F.max_pool1d", "F.max_pool3d/*", "F.avg_pool1d"),
        *("F.avg_pool3d/*", "F.conv3d/*", "F.upsample", "F.unfold"),
    ],
    Caveat.ORDINARY_VALUES: [
        *("F.adaptive_max_pool1d", "F.adaptive_max_pool2d/*", "F.adaptive_max_pool3d"),
        *("F.max_pool1d", "F.max_pool3d/*", "F.conv1d_transpose", "F.conv2d_transpose/*"),
        "F.conv3d_transpose",
    ],
}
