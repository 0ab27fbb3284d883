"""What the op table cannot say about sorting, sampling and the gamma functions."""

import math

import numpy as np
import pytest

import oarlock as paddle

T = paddle.to_tensor
NAN, INF = math.nan, math.inf
DRAWS = 40_000


def test_special_values_sort_stably():
    x = T([NAN, 0.0, -INF, -0.0, -NAN, INF, -1.0])
    assert x.argsort().tolist() == [2, 6, 1, 3, 5, 0, 4]
    assert x.argsort(descending=True).tolist() == [0, 4, 5, 1, 3, 6, 2]
    extremes = [2**63 - 1, -(2**63), 2**63 - 2]
    assert T(extremes).sort(descending=True).tolist() == sorted(extremes, reverse=True)


@pytest.mark.parametrize("k", [1, 20, 500, 1000])
def test_topk_of_long_rows_with_ties(k):
    array = np.random.default_rng(0).integers(-50, 50, (9, 1000))
    found = paddle.topk(T(array), k)
    np.testing.assert_array_equal(found.indices, np.argsort(-array, kind="stable")[:, :k])
    np.testing.assert_array_equal(found.values, -np.sort(-array)[:, :k])


def test_unique_of_nothing_and_of_nan():
    assert [y.shape for y in paddle.unique(paddle.ones([0, 3]), True, True, True)] == [[0]] * 4
    assert paddle.unique(T([NAN, 1, NAN, 1]), return_counts=True)[1].tolist() == [2, 1, 1]


def test_gamma_functions_below_zero_and_at_poles():
    x = T([-7.75, -1.5, -0.25], "float64")
    np.testing.assert_allclose(x.lgamma(), [*map(math.lgamma, x.tolist())], rtol=1e-13)
    for n in (0, 1, 2, 9):
        terms = (x.numpy()[:, None] + np.arange(10)) ** (-n - 1.0) * math.factorial(n)
        want = (x + 10).polygamma(n).numpy() - (-1) ** n * terms.sum(1)
        np.testing.assert_allclose(x.polygamma(n), want, rtol=1e-12)
    np.testing.assert_array_equal(T([0, -1, INF, -INF]).digamma(), [-INF, NAN, INF, NAN])


def test_closeness_and_extremes_of_special_values():
    x, y = T([NAN, INF, INF, 1, NAN]), T([NAN, INF, -INF, INF, 2])
    assert x.isclose(y).tolist() == [False, True, False, False, False]
    assert x.isclose(y, equal_nan=True).tolist() == [True, True, False, False, False]
    for name in ("fmax", "fmin"):
        for a, b in ((x, y), (y, x)):
            want = getattr(np, name)(a.numpy(), b.numpy())
            np.testing.assert_array_equal(getattr(paddle, name)(a, b), want)
    assert x[3:].nansum().item() == x[3:].nansum(dtype="int32").item() == 1


def test_bernoulli():
    paddle.seed(0)
    p = T([0, 0.2, 0.9, 1]).expand([DRAWS, 4])
    shares = paddle.bernoulli(p).mean(0).tolist()
    assert shares == [0, pytest.approx(0.2, abs=0.01), pytest.approx(0.9, abs=0.01), 1]
    assert paddle.bernoulli(p, 0.3).mean().item() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_draws_pairs_in_proportion(replacement):
    paddle.seed(0)
    weights = np.array([0, 1, 3, 0, 6, 0.0])
    pairs = paddle.multinomial(T(weights).expand([DRAWS, 6]), 2, replacement).numpy()
    second = weights * (np.ones((6, 6)) if replacement else 1 - np.eye(6))
    want = (weights / 10)[:, None] * second / second.sum(1, keepdims=True)
    got = np.bincount(pairs @ [6, 1], minlength=36).reshape(6, 6) / DRAWS
    np.testing.assert_allclose(got, want, atol=0.01)
    assert not got[want == 0].any()


def test_refilling_a_parameter():
    paddle.seed(0)
    x = paddle.create_parameter([DRAWS], "float32")
    assert x.normal_(3, 0.5) is x and x.is_leaf
    assert [x.mean().item(), x.std().item()] == pytest.approx([3, 0.5], abs=0.01)
    x.exponential_(4)
    assert [x.mean().item(), x.std().item()] == pytest.approx([0.25, 0.25], abs=0.01)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: T([1, 2]).topk(3), ValueError, "k=3"),
        (lambda: T([1j]).sort(), TypeError, "no order"),
        (lambda: T([1]).sort(1), (ValueError, IndexError), "axis"),
        (lambda: T([1]).unique(dtype="float32"), TypeError, "int32 or int64"),
        (lambda: T([1, -2]).bincount(), ValueError, "negative number -2"),
        (lambda: paddle.searchsorted(T([[1], [2]]), T([[1]])), ValueError, "do not match"),
        (lambda: paddle.bernoulli(T([NAN])), IndexError, "probability"),
        (lambda: T([1.0, -1]).multinomial(), ValueError, "negative"),
        (lambda: T([[1.0], [0]]).multinomial(), ValueError, "zero"),
        (lambda: T([1.0, 0]).multinomial(2), ValueError, "fewer"),
        (lambda: T([1, 2]).repeat_interleave(T([1, -1])), ValueError, "negative"),
        (lambda: T([1, 2]).gather_nd(T([[0, 0]])), ValueError, "coordinates"),
        (lambda: T([1, 2]).gather_nd(T([[2]])), IndexError, "outside"),
        (lambda: T([1, 2]).roll([1, 1], [0]), ValueError, "shifts"),
        (lambda: T([1, 2]).slice([0], [0, 1], [1]), ValueError, "differ in number"),
        (lambda: T([1.0]).polygamma(-1), ValueError, "n=-1"),
        (lambda: paddle.meshgrid(T([1]), sparse=True), TypeError, "sparse"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    "pool",
    [
        np.array([7]),
        np.arange(-3000, 3000) << 20,
        np.array([-(2**63), 2**63 - 1, 0, -1, 1]),
        np.array([np.nan, -np.inf, np.inf, 0.0, -0.0, 1e-310, -2.5]),
        np.linspace(-1, 1, 999, dtype="float32"),
    ],
)
def test_long_rows_sort_stably_by_digits(pool):
    x = np.random.default_rng(0).choice(pool, (2, 5000))
    ranks = np.searchsorted(np.unique(pool), x)
    for descending, keys in ((False, ranks), (True, -ranks)):
        order = paddle.argsort(paddle.to_tensor(x), descending=descending)
        np.testing.assert_array_equal(order.numpy(), np.argsort(keys, stable=True))
