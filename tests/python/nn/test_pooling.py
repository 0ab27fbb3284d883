"""Pooling: many geometries in both layouts, the edges as Paddle treats them, and bad input."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.nn import functional as F
from op_table.rows.nn.windows import avg_pool, max_pool_with_mask
from op_table.samples import assert_close, channels_last, row_major


def counting(size):
    return paddle.arange(size * size).astype("float32").reshape([1, 1, size, size])


@pytest.mark.parametrize("layout", [row_major, channels_last])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_geometries_with_ties_and_special_values(layout, dtype):
    rng = np.random.default_rng(0)
    for _ in range(60):
        kernel, stride = rng.integers(1, 5, (2, 2))
        window = kernel.tolist(), stride.tolist(), rng.integers(0, kernel.repeat(2)).tolist()
        shape = (2, rng.choice([1, 3, 16, 37]), *kernel + rng.integers(0, [6, 70]))
        array = rng.integers(-4, 4, shape).astype(dtype)
        x = layout(paddle, array, dtype).detach()
        x.stop_gradient = False

        y, mask = F.max_pool2d(x, *window, return_mask=True)
        values, positions = max_pool_with_mask(array, *window)
        np.testing.assert_array_equal(y.numpy(), values)
        np.testing.assert_array_equal(mask.numpy(), positions)
        g = rng.integers(-4, 4, values.shape).astype(dtype)
        spread = np.zeros((*shape[:2], shape[2] * shape[3]))
        np.add.at(spread, (*np.indices(values.shape)[:2], positions), g)
        (x_grad,) = paddle.grad(y, x, paddle.to_tensor(g))
        np.testing.assert_array_equal(x_grad.numpy(), spread.reshape(shape))

        y = F.avg_pool2d(x, *window)
        assert_close(y.numpy(), avg_pool(array, *window), dtype, str(window))
        (x_grad,) = paddle.grad(y, x, paddle.to_tensor(g))
        probe = rng.uniform(-1, 1, shape)
        adjoint = np.vdot(avg_pool(probe, *window), g)
        assert np.vdot(x_grad.numpy(), probe) == pytest.approx(adjoint, abs=1e-3)

        special = rng.choice([np.nan, np.inf, -np.inf, 1], shape, p=[0.05, 0.05, 0.7, 0.2])
        y = F.max_pool2d(layout(paddle, special, dtype), *window)
        np.testing.assert_array_equal(y.numpy(), max_pool_with_mask(special, *window)[0])


def test_gradient_goes_to_a_nan_and_to_the_first_minus_infinity():
    x = paddle.to_tensor([[[[1, np.nan, 2, -np.inf, -np.inf, -np.inf]]]], stop_gradient=False)
    F.max_pool2d(x, [1, 3]).backward(paddle.to_tensor([[[[np.inf, 5]]]]))
    assert x.grad.flatten().tolist() == [0, np.inf, 0, 5, 0, 0]


def test_windows_of_padding_alone():
    x = counting(5)
    x.stop_gradient = False
    y, mask = nn.MaxPool2D(2, padding=1, return_mask=True, ceil_mode=True)(x)
    assert y[0, 0, 1].tolist() == [10, 12, 14, np.finfo("float32").min]
    assert mask[0, 0, 2:].tolist() == [[20, 22, 24, -1], [-1] * 4]
    assert float(paddle.grad(y, x)[0].sum()) == 9
    y = F.avg_pool2d(x, 2, padding=1, ceil_mode=True)
    np.testing.assert_array_equal(y[0, 0, 1].numpy(), [7.5, 9, 11, np.nan])
    assert float(paddle.grad(y, x)[0].sum()) == 9


@pytest.mark.parametrize(
    ("options", "last_row"),
    [
        ({"padding": 1, "ceil_mode": True, "exclusive": False}, [25 / 6, 7, 3.75]),
        ({"padding": "same", "exclusive": False}, [11, 12.5]),
        ({"padding": 1, "divisor_override": 1}, [8.5 * 9, 90]),
    ],
)
def test_divisors_follow_paddle(options, last_row):
    y = nn.AvgPool2D(3, 2, **options)(counting(4))
    np.testing.assert_allclose(y[0, 0, -1].numpy(), last_row, 1e-6)


def test_ceil_mode_may_add_a_window_past_the_input():
    y = F.avg_pool2d(counting(5), 1, 3, "same", ceil_mode=True)
    assert y.tolist() == [[[[0, 3, 0], [15, 18, 0], [0, 0, 0]]]]


def test_a_lone_window_may_overhang():
    assert F.max_pool2d(counting(5), 8).tolist() == [[[[24]]]]
    assert F.avg_pool2d(counting(5), 2**31 - 1).tolist() == [[[[12]]]]


def test_global_average_does_not_stall():
    y = F.avg_pool2d(paddle.full([1, 2, 700, 700], 0.1), 700)
    np.testing.assert_allclose(y.numpy().ravel(), [0.1, 0.1], 1e-6)


@pytest.mark.parametrize("pool", [F.max_pool2d, F.avg_pool2d])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel_size": 0}, r"kernel size \[0\]"),
        ({"kernel_size": [2, 2, 2]}, r"kernel size \[2, 2, 2\]"),
        ({"kernel_size": 6, "stride": 1}, "exceeds"),
        ({"stride": -1}, r"stride \[-1\]"),
        ({"padding": "valid", "ceil_mode": True}, "ceil_mode"),
        ({"data_format": "CHWN"}, "CHWN"),
        ({"x": paddle.ones([3, 4, 4])}, r"\[3, 4, 4\]"),
    ],
)
def test_bad_arguments(pool, options, message):
    with pytest.raises(ValueError, match=f"{pool.__name__}.*{message}"):
        pool(**{"x": counting(4), "kernel_size": 2} | options)
