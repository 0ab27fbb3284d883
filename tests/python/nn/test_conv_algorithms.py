"""Winograd's algorithm and the other special kernels, against the same convolution in float64."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.nn import functional as F
from support.convolution import check_geometry


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def passes(x, weight, g=None, dtype="float32", bias=None, **options):
    """The result and both gradients."""
    tensors = [paddle.to_tensor(a.astype(dtype), stop_gradient=False) for a in (x, weight)]
    y = F.conv2d(*tensors, None if bias is None else paddle.to_tensor(bias, dtype), **options)
    g = paddle.to_tensor((normal(9, *y.shape) if g is None else g).astype(dtype))
    return [result.numpy() for result in (y, *paddle.grad(y, tensors, g))]


def errors(*arrays, **options):
    pairs = zip(
        passes(*arrays, **options), passes(*arrays, dtype="float64", **options), strict=True
    )
    return [np.abs(got - want).max() / np.abs(want).max() for got, want in pairs]


def assert_small_or_direct(set_flags, arrays, options):
    default = errors(*arrays, **options)
    set_flags(conv_winograd=False)
    for error, direct in zip(default, errors(*arrays, **options), strict=True):
        assert error < 1e-5 or error == direct


# Channels that end inside a vector or a panel, and images that end inside a tile.
LAYERS = [
    ((2, 64, 28, 28), 64, {"padding": 1}),
    ((1, 24, 37, 50), 19, {}),
    ((3, 17, 30, 21), 130, {"padding": [2, 0, 1, 3]}),
    ((2, 32, 33, 41), 40, {"padding": 2, "dilation": [2, 3]}),
    ((4, 300, 14, 14), 70, {"padding": 1}),
    ((2, 40, 44, 48), 6, {"padding": 1}),
    ((2, 16, 3, 700), 32, {"padding": [1, 9]}),
]


@pytest.mark.parametrize("threads", [1, 3, 16])
@pytest.mark.parametrize(("shape", "filters", "options"), LAYERS)
def test_winograd_is_used_and_accurate(shape, filters, options, threads, set_flags, set_threads):
    set_threads(threads)
    arrays = np.maximum(normal(0, *shape), 0), normal(1, filters, shape[1], 3, 3)
    assert max(errors(*arrays, **options)) < 1e-5
    fast = passes(*arrays, **options)
    set_flags(conv_winograd=False)
    are_direct = list(map(np.array_equal, fast, passes(*arrays, **options)))
    assert are_direct == [False, filters < 8, False]


@pytest.mark.parametrize("offset", [3, 10, 30, 1000])
def test_where_terms_cancel_the_error_is_still_small_or_the_direct_one(offset, set_flags):
    x, weight, g = (
        normal(0, 2, 32, 26, 26) + offset,
        normal(1, 32, 32, 3, 3),
        normal(2, 2, 32, 24, 24),
    )
    weight -= weight.mean((2, 3), keepdims=True)
    g -= g.mean((0, 2, 3), keepdims=True)
    assert_small_or_direct(set_flags, (x, weight, g), {})


def outliers_that_no_tap_joins():
    x, g = normal(0, 4, 32, 64, 64), normal(1, 4, 32, 64, 64)
    x[0, :, 7, 7] *= 200
    g[0, :, 11, 11] *= 200
    return (x, normal(2, 32, 32, 3, 3), g), {"padding": 1}


def squares_that_underflow():
    weight = normal(1, 32, 32, 3, 3)
    x = (normal(0, 2, 32, 26, 26) + 1000) * 1e-27
    return (x, weight - weight.mean((2, 3), keepdims=True)), {}


def a_bias_that_cancels_the_sum():
    weight = np.abs(normal(1, 32, 256, 3, 3))
    return (normal(0, 2, 256, 28, 28) + 2, weight), {"bias": -2 * weight.sum((1, 2, 3))}


@pytest.mark.parametrize(
    "case", [outliers_that_no_tap_joins, squares_that_underflow, a_bias_that_cancels_the_sum]
)
def test_awkward_data_gets_a_small_error_or_the_direct_one(case, set_flags):
    assert_small_or_direct(set_flags, *case())


@pytest.mark.parametrize("groups", [1, 32])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("operand", range(3))
def test_a_nan_or_infinity_reaches_only_its_own_results(operand, value, groups):
    arrays = [normal(0, 2, 32, 23, 23), normal(1, 32, 32 // groups, 3, 3), normal(2, 2, 32, 21, 21)]
    clean = passes(*arrays, groups=groups)
    arrays[operand][1, 0, -1, -1] = value
    y, x_grad, weight_grad = (~np.isfinite(a) for a in passes(*arrays, groups=groups))
    filters = 32 // groups
    assert y.sum() == [filters, 2 * 21 * 21, 0][operand]
    assert weight_grad.sum() == [filters, 0, 9 * filters][operand]
    assert operand == 1 or x_grad.sum() == [0, 0, 9 * filters][operand]
    for got, want in zip(passes(*arrays, groups=groups), clean, strict=True):
        is_finite = np.isfinite(got)
        np.testing.assert_allclose(got[is_finite], want[is_finite], atol=1e-5 * np.abs(want).max())


def test_huge_values_do_not_overflow_in_the_transforms():
    x, weight = normal(0, 2, 32, 24, 24) * 5e37, normal(1, 32, 32, 3, 3) * 1e-4
    assert max(errors(x, weight, normal(2, 2, 32, 22, 22) * 1e-4)) < 1e-5


@pytest.mark.parametrize(("shape", "filters", "options"), LAYERS[:3])
def test_threads_change_no_bit_of_the_result(shape, filters, options, set_threads):
    arrays = normal(0, *shape), normal(1, filters, shape[1], 3, 3)
    set_threads(1)
    alone = passes(*arrays, **options)
    set_threads(6)
    assert all(map(np.array_equal, alone[:2], passes(*arrays, **options)))


@pytest.mark.parametrize("channels", [3, 16, 88])
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("kernel", [1, 2, 3, 4, 5, 7, 9])
def test_depthwise(kernel, stride, channels):
    padding = [kernel // 2, 0, kernel // 2, kernel - 1]
    weight = channels, 1, kernel, kernel
    check_geometry((2, channels, 11, 45), weight, [stride] * 2, padding, [1, 1])


@pytest.mark.parametrize("threads", [1, 4, 16])
@pytest.mark.parametrize(("shape", "stride"), [((1, 300, 5, 5), 1), ((3, 70, 37, 29), 2)])
def test_pointwise(shape, stride, threads, set_threads):
    set_threads(threads)
    check_geometry(shape, (520, shape[1], 1, 1), [stride] * 2, [0] * 4, [1, 1])


@pytest.mark.parametrize("channels", [1, 3, 24])
@pytest.mark.parametrize("kernel", [(2, 2), (3, 4), (1, 3)])
def test_windows_that_tile_the_rows(kernel, channels):
    shape = 2, channels, 4 * kernel[0], 5 * kernel[1]
    check_geometry(shape, (20, channels, *kernel), list(kernel), [0] * 4, [1, 1])
