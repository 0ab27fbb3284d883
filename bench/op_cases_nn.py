"""The written cases of nn.functional: images of realistic sizes, and PyTorch's spellings."""

from collections.abc import Iterator

from cases import MATRICES, Array, Case, calls, case, index

# The input's shape, the weight's, and the other arguments.
CONVOLUTIONS = [
    ((2, 3, 9, 7), (5, 3, 3, 3), ""),
    ((8, 17, 29, 31), (33, 17, 3, 3), "padding=1"),
    ((8, 64, 55, 57), (64, 64, 3, 3), "padding=1"),
    ((8, 3, 127, 129), (64, 3, 7, 7), "stride=2, padding=3"),
    ((8, 256, 15, 13), (256, 256, 3, 3), "padding=1"),
    ((8, 128, 29, 27), (256, 128, 1, 1), "stride=2"),
    ((8, 96, 29, 27), (96, 1, 3, 3), "padding=1, groups=96"),
    ((8, 32, 63, 65), (3, 32, 3, 3), "padding=1"),
    ((2, 3, 17), (5, 3, 3), ""),
    ((16, 65, 513), (129, 65, 5), "padding=2"),
]


def image_forms(shape: tuple[int, ...]) -> list[Array]:
    channels_last = (0, *range(2, len(shape)), 1)
    return [Array(shape), Array(shape, "float64"), Array(shape, order=channels_last)]


def windows() -> Iterator[Case]:
    for shape, weight, options in CONVOLUTIONS:
        code = f"F.conv{len(shape) - 2}d(x, w, b, {options})".replace(", )", ")")
        for x in image_forms(shape):
            yield case(code, x=x, w=Array(weight, x.dtype), b=Array(weight[:1], x.dtype))
    for shape in [(2, 3, 9, 7), (8, 17, 29, 31), (16, 64, 55, 57)]:
        for x in image_forms(shape):
            for window in ("2", "3, 2, 1"):
                yield case(f"F.max_pool2d(x, {window})", x=x)
                average = f"F.avg_pool2d(x, {window}"
                yield case(f"{average}) | {average}, count_include_pad=False)", x=x)
            w = Array(shape[1:2], x.dtype)
            state = w._replace(grad=False)
            for training in (True, False):
                code = f"F.batch_norm(x, mean, variance, w, b, {training})"
                yield case(code, x=x, mean=state, variance=state, w=w, b=w)


# By the number of spatial axes.
SHAPES = {
    1: [(2, 4, 18), (16, 64, 514)],
    2: [(2, 4, 10, 8), (8, 64, 54, 58)],
    3: [(2, 4, 6, 4, 8), (4, 16, 18, 22, 26)],
}
LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
OF_IMAGES = [
    "F.interpolate(x, scale_factor=2, mode='bicubic')",
    "F.interpolate(x, [4, 5], mode='bilinear', antialias=True)",
    "F.upsample(x, [7, 9]) | F.interpolate(x, [7, 9])",
    "F.zeropad2d(x, [1, 1, 1, 1]) | F.pad(x, [1, 1, 1, 1])",
    "F.unfold(x, 3)",
    "F.fold(x.flatten(2), [x.shape[2] + 1, x.shape[3] + 1], 2)",
    *("F.pixel_shuffle(x, 2)", "F.pixel_unshuffle(x, 2)"),
]


def of_one(axes: int) -> Iterator[str]:
    for kind in ("avg", "max"):
        yield from (f"F.adaptive_{kind}_pool{axes}d(x, {size})" for size in (1, 7))
        if axes != 2:
            yield f"F.{kind}_pool{axes}d(x, 2)"
    for mode in ("constant", "reflect", "replicate", "circular"):
        yield f"F.pad(x, {[1, 2] * axes}, '{mode}')"
    for mode in ("nearest", LINEAR[axes]):
        yield f"F.interpolate(x, scale_factor=2, mode='{mode}')"
    if axes == 2:
        yield from OF_IMAGES


def spatial() -> Iterator[Case]:
    for axes, shapes in SHAPES.items():
        for x in (form for shape in shapes for form in image_forms(shape)):
            yield from (case(code, x=x) for code in of_one(axes))
            channels = x.shape[1]
            w, b = Array((channels, channels, *[3] * axes), x.dtype), Array((channels,), x.dtype)
            arguments = f"{axes}d(x, w, b, 2, 1)"
            ours = f"F.conv{axes}d_transpose(x, w, b, 2, 1)"
            yield case(f"{ours} | F.conv_transpose{arguments}", x=x, w=w, b=b)
            if axes == 3:
                yield case("F.conv3d(x, w, b, padding=1)", x=x, w=w, b=b)


ACTIVATIONS = [
    *calls("hardshrink softshrink", "x", "F"),
    "F.thresholded_relu(x) | F.threshold(x, 1.0, 0.0)",
]
LOSSES = [
    "F.kl_div(x, y, 'batchmean') | F.kl_div(x, y, reduction='batchmean')",
    "F.square_error_cost(x, y) | F.mse_loss(x, y, reduction='none')",
    "F.log_loss(x, y) | (y - 1) * P.log(1.0001 - x) - y * P.log(x + 0.0001)",
    "F.sigmoid_focal_loss(x, y) | (F.binary_cross_entropy_with_logits(x, y, reduction='none')"
    " * (0.75 - 0.5 * y) * (y + (1 - 2 * y) * P.sigmoid(x)) ** 2).sum()",
]
OF_CLASSES = [
    "F.softmax_with_cross_entropy(x, i[:, None])"
    " | F.cross_entropy(x, i, reduction='none')[:, None]",
]


def activations_and_losses() -> Iterator[Case]:
    for shape in MATRICES:
        x, y = Array(shape, low=-4, high=4), Array(shape, grad=False)
        yield from (case(code, x=x) for code in ACTIVATIONS)
        yield from (case(code, x=Array(shape), y=y) for code in LOSSES)
        yield from (case(code, x=x, i=index(shape[0], high=shape[1])) for code in OF_CLASSES)
    for shape in [(2, 4, 9, 7), (16, 64, 29, 31)]:
        x, w = Array(shape), Array(shape[1:2])
        yield case("F.group_norm(x, 2, weight=w, bias=b)", x=x, w=w, b=w)
        yield case("F.instance_norm(x, weight=w, bias=b)", x=x, w=w, b=w)
        yield case("F.dropout2d(x)", repeatable=False, x=x)
        yield case("F.dropout3d(x[..., None])", repeatable=False, x=x)


def warps() -> Iterator[Case]:
    for shape, points in [
        ((2, 3, 9, 7), (5, 7)),
        ((8, 3, 127, 129), (127, 129)),
        ((16, 32, 79, 81), (300, 4)),
    ]:
        grid = Array((shape[0], *points, 2), low=-1.1, high=1.1)
        yield case("F.grid_sample(x, grid, align_corners=False)", x=Array(shape), grid=grid)
        code = f"F.affine_grid(theta, {[*shape]}, align_corners=False)"
        yield case(code, theta=Array((shape[0], 2, 3)))


def sequences() -> Iterator[Case]:
    for steps, batch, classes, labels in [(9, 2, 5, 3), (40, 32, 97, 12), (40, 16, 6625, 15)]:
        lengths = {
            name: Array((batch,), "int64", count // 2, count + 1)
            for name, count in [("t", steps), ("n", labels // 2)]
        }
        code = "F.ctc_loss(x, y, t, n) | F.ctc_loss(x.log_softmax(2), y, t, n)"
        y = Array((batch, labels), "int64", 1, classes)
        yield case(code, x=Array((steps, batch, classes)), y=y, **lengths)
    for rows, width in MATRICES:
        x = Array((rows, width), low=-4, high=4)
        code = f"F.rms_norm(x, [{width}], w, 1e-6)[0] | F.rms_norm(x, [{width}], w, 1e-6)"
        yield case(code, x=x, w=Array((width,)))
        yield case("F.swiglu(x, y) | F.silu(x) * y", x=x, y=x)


def all_cases() -> list[Case]:
    return [*windows(), *spatial(), *warps(), *sequences(), *activations_and_losses()]
