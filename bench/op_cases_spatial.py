"""Cases of the sweep for composite pools, transposed convolution, padding and resampling."""

from collections.abc import Iterator

from op_cases import Array, Case, case, image_forms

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
