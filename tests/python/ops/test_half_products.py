"""Products that read 16-bit floats as they are, and those of few rows with a large matrix."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.nn import functional as F

DTYPES = ["float16", "bfloat16", "float32"]
# Few rows and many, odd and even terms, ragged columns, and sums that are cut in two.
SIDES = [(1, 700, 519), (2, 33, 4200), (4, 1030, 300), (7, 129, 65), (13, 64, 64), (50, 901, 37)]
SIDES += [(300, 5, 300), (40, 2000, 1), (1, 2048, 1)]


def integers(seed, dtype, *shape):
    """Sums of their products are exact in float32."""
    return paddle.to_tensor(np.random.default_rng(seed).integers(-8, 9, shape)).astype(dtype)


def assert_rounded_once(got, exact):
    assert got.equal_all(exact.astype(got.dtype))


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "k", "n"), SIDES)
def test_every_layout(m, k, n, dtype, threads, set_threads):
    set_threads(threads)
    lefts = (
        integers(0, dtype, m, k),
        integers(1, dtype, k, m).T,
        integers(2, dtype, m, k + 2)[:, 1:-1],
    )
    rights = [integers(3, dtype, k, n), integers(4, dtype, n, k).T]
    rights += [integers(5, dtype, k, 2 * n)[:, ::2], integers(6, dtype, k, n + 3)[:, 3:]]
    bias = integers(7, dtype, n)
    for x in lefts:
        for weight in rights:
            exact = x.astype("float64") @ weight.astype("float64")
            assert_rounded_once(x @ weight, exact)
            assert_rounded_once(F.linear(x, weight, bias), exact + bias.astype("float64"))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rows", [1, 20, 40])
@pytest.mark.parametrize("shared", [False, True])
def test_batches_and_their_gradients(dtype, rows, shared):
    def results(dtype):
        x = integers(0, dtype, rows, 3, 70).transpose([1, 0, 2])
        weight = integers(1, dtype, *([] if shared else [3]), 70, 50)
        x.stop_gradient = weight.stop_gradient = False
        y = x @ weight
        return y, *paddle.grad(y, [x, weight], integers(2, dtype, 3, rows, 50))

    for got, exact in zip(results(dtype), results("float64"), strict=True):
        assert_rounded_once(got, exact)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rows", [1, 30])
def test_an_infinity_in_the_last_odd_term_stays_one(dtype, rows):
    x, weight = paddle.ones([rows, 601], dtype), paddle.ones([601, 500], dtype)
    weight[-1, 7] = float("inf")
    for y in (x @ weight, x @ weight.T.contiguous().T):
        assert y.isposinf().nonzero()[:, 1].tolist() == [7] * rows
        assert not y.isnan().any()


@pytest.mark.parametrize("dtype", DTYPES[:2])
@pytest.mark.parametrize("batch", [1, 2, 3])
@pytest.mark.parametrize(
    ("channels", "filters", "kernel", "stride", "groups"),
    [(20, 70, 1, 1, 1), (6, 18, 3, 2, 1), (7, 5, 2, 1, 1), (2, 4, 2, 2, 1), (20, 20, 3, 1, 20)],
)
def test_convolutions(channels, filters, kernel, stride, groups, batch, dtype):
    def results(dtype):
        # At an odd address.
        x = integers(0, dtype, 1 + batch * 120 * channels)[1:].reshape([batch, 10, 12, channels])
        weight = integers(1, dtype, filters, channels // groups, kernel, kernel)
        x = x.transpose([0, 3, 1, 2])
        x.stop_gradient = weight.stop_gradient = False
        y = F.conv2d(x, weight, integers(2, dtype, filters), stride, kernel // 3, groups=groups)
        return y, *paddle.grad(y, [x, weight], integers(3, dtype, *y.shape))

    for got, exact in zip(results(dtype), results("float64"), strict=True):
        assert_rounded_once(got, exact)
