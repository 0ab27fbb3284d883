"""The layers that pool, pad, resize and convolve, and the corners of their functions."""

import paddle
import paddle.nn.functional as F
from paddle import nn

from . import attempt, constant, sample


def _input(*shape):
    return constant(sample(*shape), "float32")


def _of_rank(axes):
    return _input(2, 4, *[6, 8, 5][:axes])


def pooling_layers():
    for axes in (1, 2, 3):
        for name, arguments in [
            ("AdaptiveAvgPool", [3]),
            ("AdaptiveMaxPool", [3, True]),
            ("MaxPool", [3, 2, 1, True]),
            ("AvgPool", [3, 2, 1, True, False]),
            ("AvgPool", [3, 2, 1, False, True]),
        ]:
            layer = getattr(nn, f"{name}{axes}D")(*arguments)
            yield f"{name}{axes}D {arguments}", (repr(layer), layer(_of_rank(axes)))
    yield "same", nn.AvgPool3D(3, 2, "SAME")(_of_rank(3))
    yield "ties", F.adaptive_max_pool3d(paddle.ones([1, 1, 5, 4, 5]), 3, True)
    yield "no windows", F.adaptive_avg_pool2d(_of_rank(2), 0)
    yield "rank", attempt(F.adaptive_avg_pool2d, _of_rank(1), 1)


def convolution_layers():
    def run(layer, *arguments):
        state = {key: _input(*value.shape) for key, value in layer.state_dict().items()}
        layer.set_state_dict(state)
        return repr(layer), list(state.items()), layer(*arguments)

    for mode in ("zeros", "reflect", "replicate", "circular"):
        yield mode, run(nn.Conv3D(4, 2, 2, padding=2, padding_mode=mode), _of_rank(3))
    uneven = attempt(nn.Conv3D, 4, 2, 2, padding=[1, 2, 0], padding_mode="reflect")
    yield "uneven borders", run(uneven, _of_rank(3)) if isinstance(uneven, nn.Layer) else uneven
    for axes in (1, 2, 3):
        make, x = getattr(nn, f"Conv{axes}DTranspose"), _of_rank(axes)
        yield f"{axes}D", run(make(4, 6, 3, 2, 1, 1, groups=2), x)
        yield f"{axes}D same", run(make(4, 2, 3, 2, "SAME", bias_attr=False), x)
        yield f"{axes}D sized", run(make(4, 2, 3, 2), x, [14, 17, 12][:axes])
    x, weight = _input(1, 2, 4, 4), _input(2, 1, 3, 3)
    for options in [
        {"output_size": 8},
        {"output_size": 11},
        {"output_size": constant([10, 9], "int32")},
        {"output_size": 10, "output_padding": 1},
        {"output_padding": 2},
    ]:
        label = " ".join(
            f"{key} {value if isinstance(value, int) else 'tensor'}"
            for key, value in options.items()
        )
        yield label, attempt(F.conv2d_transpose, x, weight, stride=2, **options)


def padding():
    for axes in (1, 2, 3):
        for mode in ("constant", "reflect", "replicate", "circular"):
            layer = getattr(nn, f"Pad{axes}D")(2, mode, 0.5)
            yield f"{axes}D {mode}", (repr(layer), layer(_of_rank(axes)))
            yield f"{axes}D {mode} cut", F.pad(_of_rank(axes), [-2, 3] * axes, mode)
        yield f"{axes}D zeros", getattr(nn, f"ZeroPad{axes}D")([1, 2] * axes)(_of_rank(axes))
    x = _of_rank(2)
    yield "tensors", F.pad(x, constant([1, 0, 2, 1], "int32"), value=constant(2, "float32"))
    yield "three axes", F.pad(x, [1, 0, 2, 0, 0, 1], data_format="NHWC")
    yield "mode", attempt(F.pad, x, [1, 1, 1, 1], "mirror")
    yield "format", attempt(F.pad, x, [1, 1, 1, 1], data_format="NCL")
    yield "too wide", attempt(F.pad, x, [8, 1, 1, 1], "reflect")
    yield "one pair", attempt(F.pad, x, [1, 1], "reflect")
    yield "odd count", attempt(F.pad, _of_rank(1), [1, 1, 1])
    yield "cut on every axis", attempt(F.pad, _input(4), [-1, 2])


def resizing():
    for mode, axes in [
        ("nearest", 2),
        ("nearest", 3),
        ("linear", 1),
        ("bilinear", 2),
        ("bicubic", 2),
        ("trilinear", 3),
    ]:
        x = _of_rank(axes)
        for target in [
            {"size": [1] * axes},
            {"size": [9, 1, 4][:axes]},
            {"scale_factor": 0.3},
            {"scale_factor": 1.1},
            {"scale_factor": [1.1, 2.3, 0.7][:axes]},
            {"scale_factor": 1.7, "recompute_scale_factor": True},
        ]:
            for options in ({}, {"align_mode": 1}, {"align_corners": True}):
                label = " ".join(f"{key} {value}" for key, value in (target | options).items())
                yield (
                    f"{mode}{axes} {label}",
                    attempt(nn.Upsample(mode=mode, **target, **options), x),
                )
    x = _of_rank(2)
    for mode in ("bilinear", "bicubic"):
        for options in (
            {"size": [1, 3]},
            {"scale_factor": 0.6},
            {"size": [4, 11], "align_corners": True},
        ):
            yield (
                f"{mode} antialias {list(options)}",
                F.interpolate(x, mode=mode, antialias=True, **options),
            )
    line = paddle.arange(14, dtype="float32").reshape([1, 1, 1, 14])
    yield "boundaries", [F.interpolate(line, [1, size]) for size in range(1, 100)]
    long = _input(1, 1, 3001)
    yield "long axis", F.interpolate(long, [4000], mode="linear")
    yield "tensor size", F.interpolate(x, constant([3, 9], "int32"))
    yield "layers", (nn.UpsamplingNearest2D(3)(x), nn.UpsamplingBilinear2D(scale_factor=2)(x))
    yield "repr", repr(nn.Upsample(scale_factor=2))
    yield "no target", attempt(F.interpolate, x)
    yield "no size", attempt(F.interpolate, x, [0, 2])
    yield "one size", attempt(F.interpolate, x, 3)
    yield "nearest sequence", attempt(F.interpolate, _of_rank(1), [3])
    yield "area by scale", attempt(F.interpolate, x, scale_factor=0.5, mode="area")
    yield "area NHWC", F.interpolate(x, [2, 3], mode="area", data_format="NHWC")


def patches():
    x = _of_rank(2)
    for layer in (nn.Unfold(2, 2, 1, 3), nn.PixelShuffle(2), nn.PixelUnshuffle(2, "NHWC")):
        yield type(layer).__name__, (repr(layer), layer(x))
    yield "Fold", nn.Fold([6, 8], 2, 2, 1, 3)(nn.Unfold(2, 2, 1, 3)(x))
    yield "large kernel", attempt(F.unfold, x, 9)
    yield "window count", attempt(F.fold, _input(1, 4, 5), 3, 2)
    yield "channels", attempt(F.pixel_shuffle, x, 3)
