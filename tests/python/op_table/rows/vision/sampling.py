"""Ops that read images between their pixels. The references weigh every pixel by a hat function."""

import functools

import numpy as np

from op_table import FLOAT, Caveat, Row, data, given


def hat(at, size):
    return np.maximum(1 - abs(at[..., None] - np.arange(size)), 0)


def interpolated(x, positions):
    """x [N, C, axes...] at one array [N, ...] of positions for each axis."""
    shape = positions[0].shape
    count = np.prod(shape[1:])
    weights = [hat(at.reshape(len(x), count), x.shape[2 + i]) for i, at in enumerate(positions)]
    axes = "dhw"[-len(positions) :]
    equation = f"nc{axes},{','.join('np' + axis for axis in axes)}->ncp"
    return np.einsum(equation, x, *weights, optimize=True).reshape(*x.shape[:2], *shape[1:])


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=True):
    if padding_mode == "reflection":
        grid = 1 - abs((grid + 1) % 4 - 2)
    positions = []
    for size, at in zip(x.shape[2:], np.moveaxis(grid, -1, 0)[::-1], strict=True):
        at = (at + 1) * (size - 1) / 2 if align_corners else ((at + 1) * size - 1) / 2
        at = at if padding_mode == "zeros" else at.clip(0, size - 1)
        positions.append(at.round() if mode == "nearest" else at)
    return interpolated(x, positions)


def sampling(label, axes=2, reach=1.4, also=(), **options):
    sizes, points = (3, 4, 5)[-axes:], (2, 3, 4)[-axes:]
    return Row(
        "F.grid_sample" + label,
        functools.partial(grid_sample, **options),
        [data(2, 3, *sizes), data(2, *points, axes, low=-reach, high=reach)],
        FLOAT,
        kwargs=options,
        also=also,
        host_only=True,
    )


def affine_grid(theta, sizes, align_corners):
    lines = [np.linspace(-1, 1, n) * (1 if align_corners else (n - 1) / n) for n in sizes]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], -1)
    return np.einsum("...j,nij->n...i", points, theta)


def deform_conv(x, offset, weight, bias=0, mask=None, stride=(1, 1), padding=0, dilation=(1, 1)):
    n, _, height, width = offset.shape
    filters, inputs, *kernel = weight.shape
    parts = offset.shape[1] // (2 * kernel[0] * kernel[1])
    fields = n * parts, *kernel, height, width
    i, j, row, column = np.ogrid[: kernel[0], : kernel[1], :height, :width]
    y = offset[:, 0::2].reshape(fields) + row * stride[0] + i * dilation[0] - padding
    z = offset[:, 1::2].reshape(fields) + column * stride[1] + j * dilation[1] - padding
    taps = interpolated(x.reshape(n * parts, x.shape[1] // parts, *x.shape[2:]), [y, z])
    taps = taps if mask is None else taps * mask.reshape(fields)[:, None]
    groups = x.shape[1] // inputs
    result = np.einsum(
        "ngcijhw,gocij->ngohw",
        taps.reshape(n, groups, inputs, *fields[1:]),
        weight.reshape(groups, filters // groups, inputs, *kernel),
    )
    return result.reshape(n, filters, height, width) + np.reshape(bias, (-1, 1, 1))


BOXES = [[1, 2, 9, 7], [-3.5, -2.25, 6, 5.5], [4.25, 3, 30, 14.5], [20, 20, 29, 26], [0, 1, 6, 10]]
COUNTS = [2, 0, 3]
BINS = 2, 3
SCALE = 0.5


def by_bins(pool):
    """`pool(image, box, bin)` gives the channels of one bin."""

    def reference(x, boxes, counts):
        images = np.repeat(x, counts, 0)
        bins = [
            [pool(*pair, at) for at in np.ndindex(BINS)] for pair in zip(images, boxes, strict=True)
        ]
        return np.swapaxes(bins, 1, 2).reshape(len(boxes), len(bins[0][0]), *BINS)

    return reference


def roi_align(ratio, aligned):
    def weights(low, high, at, bins, size):
        length = (high - low if aligned else max(high - low, 1)) / bins
        count = ratio if ratio > 0 else int(np.ceil(length))
        points = low - aligned / 2 + (at + (np.arange(count) + 0.5) / count) * length
        inside = (points >= -1) & (points <= size)
        return hat(points[inside].clip(0, size - 1), size).sum(0) / count

    def pool(image, box, at):
        ends = box[[1, 0]] * SCALE, box[[3, 2]] * SCALE
        rows, columns = map(weights, *ends, at, BINS, image.shape[1:])
        return rows @ image @ columns

    return by_bins(pool)


def pixels_of_bin(image, start, length, at):
    edges = start + np.array([at, np.add(at, 1)]) * (length / BINS)
    (top, left), (bottom, right) = np.maximum([np.floor(edges[0]), np.ceil(edges[1])], 0).astype(
        int
    )
    return image[:, top:bottom, left:right]


def rounded(x):
    return np.trunc(x + np.copysign(0.5, x))


@by_bins
def roi_pool(image, box, at):
    start, end = rounded(box * SCALE).reshape(2, 2)[:, ::-1]
    pixels = pixels_of_bin(image, start, end - start + 1, at)
    return pixels.max((1, 2)) if pixels.size else np.zeros(len(image))


@by_bins
def psroi_pool(image, box, at):
    start, end = rounded(box).reshape(2, 2)[:, ::-1]
    own = image[np.ravel_multi_index(at, BINS) :: np.prod(BINS)]
    pixels = pixels_of_bin(own, start * SCALE, (end + 1 - start) * SCALE, at)
    return pixels.mean((1, 2)) if pixels.size else np.zeros(len(own))


def regions(name, reference, channels=2, **options):
    return Row(
        "vision.ops." + name,
        reference,
        [data(3, channels, 5, 6), given(BOXES), given(COUNTS, "int32")],
        FLOAT,
        kwargs={"output_size": BINS, "spatial_scale": SCALE, **options},
        also=[[(3, 210 * channels, 7, 8), (), ()]],
        host_only=True,
    )


ROWS = [
    sampling(
        "",
        also=[
            [(0, 3, 4, 5), (0, 2, 2, 2)],
            [(2, 3, 4, 5), (2, 0, 3, 2)],
            [(2, 3, 0, 5), (2, 2, 3, 2)],
            [(1, 9, 4, 5), (1, 7, 10, 2)],
            [(2, 2, 9, 8), (2, 50, 41, 2)],
            [(3, 37, 9, 8), (3, 20, 15, 2)],
        ],
    ),
    sampling("/border", padding_mode="border", align_corners=False),
    sampling("/reflection", reach=5, padding_mode="reflection"),
    sampling("/nearest", also=[[(2, 9, 4, 5), (2, 3, 4, 2)]], mode="nearest", align_corners=False),
    sampling(
        "/volume",
        3,
        4,
        [[(1, 9, 2, 3, 4), (1, 2, 2, 3, 3)]],
        padding_mode="reflection",
        align_corners=False,
    ),
    sampling("/nearest volume", 3, mode="nearest"),
    Row(
        "F.affine_grid",
        lambda theta: affine_grid(theta, (3, 4), True),
        [data(2, 2, 3)],
        FLOAT,
        call=lambda P, theta: P.nn.functional.affine_grid(theta, [len(theta), 1, 3, 4]),
        also=[(0, 2, 3)],
    ),
    Row(
        "F.affine_grid/volume",
        lambda theta: affine_grid(theta, (2, 3, 4), False),
        [data(2, 3, 4)],
        FLOAT,
        kwargs={"out_shape": [2, 1, 2, 3, 4], "align_corners": False},
    ),
    Row(
        "vision.ops.deform_conv2d",
        deform_conv,
        [data(2, 3, 4, 5), data(2, 8, 3, 4), data(2, 3, 2, 2)],
        FLOAT,
        also=[
            [(0, 3, 4, 5), (0, 8, 3, 4), (2, 3, 2, 2)],
            [(2, 35, 12, 13), (2, 18, 10, 11), (4, 35, 3, 3)],
        ],
        host_only=True,
    ),
    Row(
        "vision.ops.deform_conv2d/modulated groups",
        functools.partial(deform_conv, stride=(2, 1), padding=1, dilation=(1, 2)),
        [data(2, 6, 4, 3), data(2, 24, 3, 3), data(6, 3, 2, 2), data(6), data(2, 12, 3, 3)],
        FLOAT,
        call=lambda P, x, offset, weight, bias, mask: P.vision.ops.deform_conv2d(
            x, offset, weight, bias, [2, 1], 1, [1, 2], 3, 2, mask
        ),
        host_only=True,
    ),
    regions("roi_align", roi_align(-1, True)),
    regions("roi_align/legacy", roi_align(2, False), sampling_ratio=2, aligned=False),
    regions("roi_pool", roi_pool),
    regions("psroi_pool", psroi_pool, 12),
]

REGIONS = ["vision.ops.roi_align/*", "vision.ops.roi_pool", "vision.ops.psroi_pool"]
SAMPLED = ["F.grid_sample/*", "vision.ops.deform_conv2d/*", *REGIONS]
CAVEATS = {
    Caveat.FIXED_INPUT: REGIONS,  # As in Paddle, boxes are constants.
    Caveat.OWN_SIZES: [*SAMPLED, "F.affine_grid/*"],
    Caveat.ORDINARY_VALUES: SAMPLED,
}
