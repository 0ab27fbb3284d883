"""Composite pools, transposed convolution, padding and resampling, beyond the op table."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.static import InputSpec
from op_table.rows.nn.spatial import adaptive, conv_transpose, max_pool
from support.saving import assert_same, round_trip


def ones(*shape):
    return paddle.ones(shape)


@pytest.mark.parametrize("length", range(1, 12))
def test_adaptive_windows_of_every_size(length):
    x = np.random.default_rng(length).integers(0, 3, (2, 2, length, 5)).astype("float64")
    for size in range(1, 14):
        means, maxima, mask = adaptive(x, [size, 3])
        got = F.adaptive_max_pool2d(paddle.to_tensor(x), [size, 3], return_mask=True)
        np.testing.assert_array_equal([y.numpy() for y in got], [maxima, mask])
        got = F.adaptive_avg_pool2d(paddle.to_tensor(x), [size, 3])
        np.testing.assert_allclose(got.numpy(), means, rtol=1e-14)


@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize(
    ("lengths", "sizes"), [([131], [3]), ([9, 70], [4, 3]), ([5, 6, 7], [2, 3, 9])]
)
def test_uneven_windows_take_the_first_maximum_or_the_last_nan(lengths, sizes, is_channels_last):
    rng = np.random.default_rng(0)
    x = rng.choice([-np.inf, 0, 1, 2, np.nan], [2, 19, *lengths], p=[0.7, 0.2, 0.05, 0.04, 0.01])
    positions = np.arange(np.prod(lengths)).reshape(lengths)
    want = np.zeros([2, 19, *sizes], int)
    for at in np.ndindex(want.shape):
        spans = zip(at[2:], lengths, sizes, strict=True)
        window = tuple(slice(i * n // m, -(-(i + 1) * n // m)) for i, n, m in spans)
        values = x[at[:2]][window].ravel()
        nans = np.flatnonzero(np.isnan(values))
        want[at] = positions[window].ravel()[nans[-1] if nans.size else values.argmax()]
    tensor = paddle.to_tensor(x, "float32")
    if is_channels_last:
        tensor = tensor.moveaxis(1, -1).contiguous().moveaxis(-1, 1)
    maxima, mask = getattr(F, f"adaptive_max_pool{len(sizes)}d")(tensor, sizes, True)
    np.testing.assert_array_equal(mask, want)
    picked = np.take_along_axis(x.reshape(2, 19, -1), want.reshape(2, 19, -1), 2)
    np.testing.assert_array_equal(maxima.flatten(2), picked)


def test_long_uneven_windows_are_averaged():
    x = np.random.default_rng(0).random((2, 3, 515))
    got = F.adaptive_avg_pool1d(paddle.to_tensor(x), 7)
    np.testing.assert_allclose(got, adaptive(x, [7])[0], rtol=1e-14)


def test_an_infinity_stays_in_its_own_windows():
    x = paddle.to_tensor([[[1, np.inf, 1, 1, 1.0]]])
    assert F.adaptive_avg_pool1d(x, 3).tolist() == [[[np.inf, np.inf, 1]]]
    assert F.interpolate(x, [10], mode="linear")[0, 0, 5:].tolist() == [1] * 5


def test_the_mask_of_a_volume_has_ties_and_empty_windows():
    x = np.random.default_rng(0).integers(0, 2, (2, 3, 4, 3, 5)).astype("float32")
    _, mask = F.max_pool3d(paddle.to_tensor(x), 2, 1, 2, return_mask=True)
    np.testing.assert_array_equal(mask.numpy(), max_pool(x, 2, 1, 2)[1])


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_transposed_layers(axes):
    layer = getattr(nn, f"Conv{axes}DTranspose")(4, 6, 3, 2, 1, 1, groups=2)
    layer.bias.set_value(paddle.rand([6]))
    x = paddle.rand([2, 4, *[3] * axes])
    assert layer.weight.shape == [4, 3, *[3] * axes]
    arrays = [each.numpy() for each in (x, layer.weight, layer.bias)]
    for output_size, extra in ((None, 1), ([5] * axes, 0)):
        want = conv_transpose(*arrays, 2, 1, extra, groups=2)
        np.testing.assert_allclose(layer(x, output_size).numpy(), want, atol=1e-5)


LAYERS = [
    (nn.AdaptiveAvgPool1D(3), 1, lambda x: F.adaptive_avg_pool1d(x, 3)),
    (
        nn.AdaptiveAvgPool2D([None, 3], "NHWC"),
        2,
        lambda x: F.adaptive_avg_pool2d(x, [4, 3], "NHWC"),
    ),
    (nn.AdaptiveAvgPool3D(3), 3, lambda x: F.adaptive_avg_pool3d(x, 3)),
    (nn.AdaptiveMaxPool1D(3), 1, lambda x: F.adaptive_max_pool1d(x, 3)),
    (nn.AdaptiveMaxPool2D(3, True), 2, lambda x: F.adaptive_max_pool2d(x, 3, True)),
    (nn.AdaptiveMaxPool3D(3), 3, lambda x: F.adaptive_max_pool3d(x, 3)),
    (nn.MaxPool1D(3, 2, ceil_mode=True), 1, lambda x: F.max_pool1d(x, 3, 2, ceil_mode=True)),
    (nn.MaxPool3D(3, 2, 1, True), 3, lambda x: F.max_pool3d(x, 3, 2, 1, return_mask=True)),
    (nn.AvgPool1D(3, 2, 1, False), 1, lambda x: F.avg_pool1d(x, 3, 2, 1, exclusive=False)),
    (nn.AvgPool3D(3, 2, 1, True), 3, lambda x: F.avg_pool3d(x, 3, 2, 1, ceil_mode=True)),
    (nn.Pad1D(2, "circular"), 1, lambda x: F.pad(x, [2, 2], "circular")),
    (nn.Pad2D([1, 0, 2, 3], value=2), 2, lambda x: F.pad(x, [1, 0, 2, 3], value=2)),
    (nn.ZeroPad3D(1), 3, lambda x: F.pad(x, [1] * 6)),
    (nn.Upsample(None, 1.5, "bicubic"), 2, lambda x: F.interpolate(x, None, 1.5, "bicubic")),
    (nn.UpsamplingNearest2D(5), 2, lambda x: F.interpolate(x, [5, 5])),
    (nn.UpsamplingBilinear2D(5), 2, lambda x: F.interpolate(x, [5, 5], None, "bilinear", True)),
    (nn.Unfold(2, 2, 1, 3), 2, lambda x: F.unfold(x, 2, strides=3, paddings=1, dilations=2)),
    (nn.Fold([4, 5], 2, dilations=2), 1, lambda x: F.fold(x, [4, 5], 2, dilations=2)),
    (nn.PixelShuffle(2), 2, lambda x: F.pixel_shuffle(x, 2)),
    (nn.PixelUnshuffle(2), 2, lambda x: F.pixel_unshuffle(x, 2)),
]


@pytest.mark.parametrize(("layer", "axes", "function"), LAYERS, ids=[repr(x[0]) for x in LAYERS])
def test_a_layer_calls_its_function(layer, axes, function):
    x = paddle.rand([2, 4, *[6] * axes])
    assert_same(layer(x), function(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.pad(x, [0] * 4),
        lambda x: F.pad(x, [0] * 4, "reflect"),
        lambda x: F.pad(x, [-1] * 4),
        lambda x: F.interpolate(x, scale_factor=1),
        lambda x: F.adaptive_avg_pool2d(x, [None, None]),
        lambda x: F.pixel_shuffle(x, 1),
        lambda x: F.unfold(x, 1),
    ],
)
def test_a_result_never_shares_memory_with_its_input(function):
    x = ones(1, 2, 3, 3)
    function(x).zero_()
    assert x.min() == 1


def test_a_saved_program_takes_images_of_any_size(tmp_path):
    model = nn.Sequential(
        nn.Pad2D(1, "reflect"),
        nn.Conv2DTranspose(2, 4, 3, 2),
        nn.Upsample(scale_factor=1.5, mode="bilinear"),
        nn.PixelShuffle(2),
        nn.AdaptiveAvgPool2D([None, 3]),
        nn.Unfold(2),
    )
    loaded = round_trip(tmp_path, model, InputSpec([None, 2, None, None]))
    for shape in ([1, 2, 3, 4], [3, 2, 9, 6]):
        x = paddle.rand(shape)
        assert_same(loaded(x), model(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.conv2d(x, ones(3, 2, 3, 2), stride=2, padding="SAME"),
        lambda x: F.max_pool2d(
            x, 2, padding=[[0, 0], [1, 0], [0, 1], [0, 0]], return_mask=True, data_format="NHWC"
        ),
        lambda x: F.avg_pool2d(x, 2, padding=[x.shape[2] % 2, paddle.shape(x)[3] % 2]),
        lambda x: F.adaptive_max_pool2d(x, [None, x.shape[2] - 1]),
        lambda x: F.interpolate(x, [x.shape[2] * 1.5, paddle.shape(x)[3] * 2]),
        lambda x: F.interpolate(x, None, [1.7, 9 / x.shape[3]], "bilinear", data_format="NHWC"),
        lambda x: F.group_norm(x, 2, None, ones(2)),
    ],
)
def test_a_saved_program_resolves_its_arguments_on_each_call(tmp_path, function):
    loaded = round_trip(tmp_path, function, InputSpec([None, 2, None, None]))
    for shape in ([1, 2, 3, 4], [3, 2, 8, 7]):
        x = paddle.rand(shape)
        assert_same(loaded(x), function(x))


@pytest.mark.parametrize("form", [tuple, np.array, paddle.to_tensor])
def test_four_paddings_of_unfold_are_top_left_bottom_right_in_any_form(form):
    paddings = form([0, 1, 0, 0])
    columns = F.unfold(ones(1, 1, 2, 2), 1, paddings=paddings)
    assert columns.tolist() == [[[0, 1, 1, 0, 1, 1]]]
    images = F.fold(paddle.arange(6.0).reshape([1, 1, 6]), 2, 1, paddings=paddings)
    assert images.tolist() == [[[[1, 2], [4, 5]]]]


X, WEIGHT = ones(1, 2, 4, 4), ones(2, 1, 3, 3)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "4 axes", lambda: F.adaptive_avg_pool2d(X[0], 1)),
        (ValueError, "2 of them", lambda: F.adaptive_avg_pool2d(X, [1, 2, 3])),
        (ValueError, "negative", lambda: F.adaptive_max_pool2d(X, -1)),
        (ValueError, "empty", lambda: F.adaptive_avg_pool2d(X[:, :, :0], 1)),
        (ValueError, "3 more", lambda: F.max_pool3d(X, 2)),
        (ValueError, "must not be 0", lambda: F.avg_pool3d(X[None], 2, divisor_override=0)),
        (ValueError, "9 to 10", lambda: F.conv2d_transpose(X, WEIGHT, stride=2, output_size=11)),
        (ValueError, "output_padding", lambda: F.conv2d_transpose(X, WEIGHT, output_padding=1)),
        (ValueError, "no result", lambda: F.conv2d_transpose(X, WEIGHT, padding=3)),
        (ValueError, "2 channels", lambda: F.conv2d_transpose(X, WEIGHT[:1])),
        (ValueError, "bias", lambda: F.conv2d_transpose(X, WEIGHT, ones(2))),
        (ValueError, "groups", lambda: F.conv2d_transpose(X, WEIGHT, groups=0)),
        (ValueError, "too short", lambda: F.pad(X, [4, 0, 0, 0], "reflect")),
        (ValueError, "too short", lambda: F.pad(X[..., :0], [1, 0, 0, 0], "circular")),
        (ValueError, "cannot be padded", lambda: F.pad(X, [-3, -2])),
        (AssertionError, "mode must be in", lambda: F.pad(X, [1] * 4, "mirror")),
        (AssertionError, "data_format", lambda: F.pad(X, [1] * 4, data_format="NCL")),
        (AssertionError, "positive", lambda: F.interpolate(X, [0, 2])),
        (AssertionError, "4 axes", lambda: F.unfold(X[0], 2)),
        (TypeError, "'padding' takes integers", lambda: F.max_pool2d(X, 2, padding=[1, 0.5])),
        (ValueError, "Conv2D: .*a pair", lambda: nn.Conv2D(1, 1, 1, padding=[[0, 0], 1])),
        (ValueError, "too many", lambda: F.pad(X, [1] * 10)),
        (ValueError, "either", lambda: F.interpolate(X, [2, 2], 2)),
        (ValueError, "leaves nothing", lambda: F.interpolate(X, scale_factor=0.1)),
        (ValueError, "takes 3 axes", lambda: F.interpolate(X, [2, 2], mode="linear")),
        (ValueError, "cannot be resized", lambda: F.interpolate(X[..., :0], [2, 2])),
        (TypeError, "floating", lambda: F.interpolate(X.astype("uint8"), 2, mode="bilinear")),
        (ValueError, "exceeds", lambda: F.unfold(X, 5)),
        (ValueError, "4 windows", lambda: F.fold(ones(1, 4, 5), 3, 2)),
        (ValueError, "do not fill", lambda: F.pixel_shuffle(X, 2)),
        (ValueError, "positive", lambda: F.pixel_unshuffle(X, 0)),
    ],
)
def test_bad_arguments(error, words, call):
    with pytest.raises(error, match=words):
        call()
