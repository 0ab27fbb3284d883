"""Draws from the distributions beyond uniform and normal. Every statistical test is seeded."""

import math

import numpy as np
import pytest
from scipy import stats

import oarlock as paddle

COUNT = 100_003


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(7)


def filled(value, dtype="float64"):
    return paddle.full([COUNT], value, dtype)


def check_counts(draws, law):
    """Pearson's test, on up to 40 bins of about equal probability."""
    edges = np.unique(law.ppf([1e-4, *np.linspace(0, 1, 39)[1:-1], 1 - 1e-4]))
    edges = edges[law.sf(edges) > 1e-6]
    expected = np.diff([0, *law.cdf(edges), 1]) * COUNT
    observed = np.bincount(np.searchsorted(edges, draws.numpy()), minlength=len(expected))
    assert stats.chisquare(observed, expected).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0.01, 1, 9.9, 10, 37.5, 1e4, 1e9])
def test_poisson(rate):
    check_counts(paddle.poisson(filled(rate)), stats.poisson(rate))


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (19, 0.5), (20, 0.5), (50, 0.9), (200, 0.7), (10**9, 3e-9), (10**8, 0.2)]
)
def test_binomial(n, p):
    check_counts(paddle.binomial(paddle.to_tensor(n), filled(p)), stats.binom(n, p))


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        *[
            (lambda x, a=a: paddle.standard_gamma(x * a), stats.gamma(a))
            for a in (0.05, 0.9, 1, 4.5, 1e7)
        ],
        (lambda x: (paddle.poisson(x * 1e15) - 1e15) / 1e15**0.5, stats.norm()),
        (lambda x: x.uniform_(-2, 3), stats.uniform(-2, 5)),
        (lambda x: x.log_normal_(1, 0.5), stats.lognorm(0.5, scale=math.e)),
        (lambda x: paddle.log_normal(x, 0.5), stats.lognorm(0.5, scale=math.e)),
        (lambda x: x.cauchy_(x * 2, 3), stats.cauchy(2, 3)),
        (lambda x: x.geometric_(0.25), stats.expon(scale=-1 / math.log(0.75))),
        (paddle.rand_like, stats.uniform()),
        (paddle.randn_like, stats.norm()),
        (lambda x: paddle.standard_normal(x.shape), stats.norm()),
        (lambda x: paddle.tensor.random.gaussian(x.shape, 1, 2, seed=3), stats.norm(1, 2)),
    ],
)
def test_continuous_draws(draw, law):
    values = draw(filled(1)).numpy()
    assert stats.kstest(values, law.cdf).pvalue > 1e-3
    for lag in (1, 256):
        assert stats.spearmanr(values[:-lag], values[lag:]).pvalue > 1e-4


def test_whole_numbers():
    check_counts(filled(0, "float16").random_(-3, 9), stats.randint(-3, 9))
    check_counts(paddle.randint_like(filled(0), 7), stats.randint(0, 7))
    check_counts(filled(0, "int32").bernoulli_(0.2), stats.bernoulli(0.2))
    for dtype, most in {"bool": 1, "int8": 127, "bfloat16": 256, "float16": 2048}.items():
        values = filled(0, dtype).random_().astype("int64")
        assert (values.min().item(), values.max().item()) == (0, most)
    assert filled(0, "int64").random_().max().item() > 2**62
    assert filled(0, "int64").random_(3).max().item() == 2


def test_the_ends_of_the_parameters():
    x = paddle.to_tensor([0, math.inf, math.nan])
    np.testing.assert_array_equal(paddle.poisson(x).numpy(), x.numpy())
    tiny = np.finfo("float32").tiny
    np.testing.assert_array_equal(paddle.standard_gamma(x).numpy(), [tiny, math.inf, math.nan])
    drawn = paddle.binomial(paddle.to_tensor([0, 7, 500]), paddle.to_tensor([[0.0], [1.0]]))
    assert (drawn.tolist(), drawn.dtype) == ([[0, 0, 0], [0, 7, 500]], paddle.int64)
    assert paddle.poisson(paddle.ones([0, 2], "bfloat16")).shape == [0, 2]


def test_the_thread_count_does_not_matter():
    def draw(threads):
        paddle.set_num_threads(threads)
        paddle.seed(1)
        x = paddle.linspace(0, 40, 5001)
        found = paddle.poisson(x), paddle.standard_gamma(x), paddle.binomial(x * 3, x / 40)
        return [values.tolist() for values in found]

    before = paddle.get_num_threads()
    try:
        assert draw(1) == draw(3)
    finally:
        paddle.set_num_threads(before)


def test_gradients():
    x = paddle.ones([2]).requires_grad_()
    assert paddle.grad(paddle.poisson(x), x)[0].tolist() == [0, 0]
    assert paddle.standard_gamma(x).stop_gradient
    assert x.uniform_(3, 4) is x and x.is_leaf and x.min().item() >= 3


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda x: paddle.poisson(-x), "poisson.*holds -1"),
        (lambda x: paddle.standard_gamma(-x), "standard_gamma.*holds -1"),
        (lambda x: paddle.binomial(-x, x), "binomial.*count -1"),
        (lambda x: paddle.binomial(x, x * math.nan), "binomial.*probability nan"),
        (lambda x: x.geometric_(1.5), r"geometric_.*1\.5"),
        (lambda x: x.geometric_(x * 0), "geometric_.*outside"),
        (lambda x: x.random_(3, 3), r"random_.*\[3, 3\) is empty"),
        (lambda x: x.random_(2**25), "random_.*float32 cannot hold"),
    ],
)
def test_bad_parameters(draw, words):
    with pytest.raises(ValueError, match=words):
        draw(paddle.ones([2]))
