"""The generator and its distributions. Every statistical test is seeded."""

import collections
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from op_table.rows.nn.dropout import philox
from op_table.samples import to_array

COUNT = 200_003


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(7)


def distance(values, cdf):
    """Kolmogorov's statistic, which exceeds 1.95 once in a thousand samples."""
    return np.abs(cdf(np.sort(values)) - np.linspace(0, 1, len(values))).max() * len(values) ** 0.5


def test_the_reference_gives_the_published_answer_for_zeros():
    assert philox(0, 0, 4).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize("count", [1, 37, COUNT])
def test_draws_are_philox(count):
    seed = 0x7654_3210_FEDC_BA98
    paddle.seed(seed)
    assert np.array_equal(paddle.rand([count]).numpy(), (philox(seed, 0, count) >> 8) / 2**24)
    pairs = philox(seed, 1, 2 * count).view("uint64")
    assert np.array_equal(paddle.rand([count], "float64").numpy(), (pairs >> 11) / 2**53)


def run(code, threads):
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    command = [sys.executable, "-c", "import oarlock as P, zlib\n" + code]
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout


def test_a_seed_fixes_the_values_at_any_thread_count_and_no_seed_does_not():
    code = f"""
print(P.rand([4], 'float64').tolist())
P.seed(1)
n = [{COUNT}]
for x in P.rand(n), P.randn(n), P.randint(0, 99, n), P.nn.functional.dropout(P.ones(n)):
    print(zlib.crc32(x.numpy()))
"""
    one, three = run(code, 1).splitlines(), run(code, 3).splitlines()
    assert one[0] != three[0] and one[1:] == three[1:] and len(one) == 5


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normal_distribution(dtype):
    values = paddle.randn([COUNT], dtype).numpy()
    cdf = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)
    assert values.dtype == dtype and distance(values, cdf) < 1.95
    assert 4 < np.abs(values).max() < 6
    for lag in (1, 16):  # The two results of one transform lie 16 apart.
        assert abs(np.corrcoef(values[lag:] ** 2, values[:-lag] ** 2)[0, 1]) < 0.01


def test_complex_draws():
    values = paddle.randn([COUNT], "complex64").numpy()
    assert np.cov(values.real, values.imag) == pytest.approx(np.eye(2) / 2, abs=0.01)
    assert paddle.rand([COUNT], "complex128").numpy().mean() == pytest.approx(0.5 + 0.5j, abs=0.01)
    assert paddle.normal(1 + 2j, 1.0, [COUNT]).numpy().mean() == pytest.approx(1 + 2j, abs=0.01)


def test_normal_with_numbers_and_tensors():
    means, ones = paddle.full([COUNT], 3.0, "float64"), paddle.ones([COUNT])
    for values in (
        paddle.normal(3, 2, [COUNT]),
        paddle.normal(means, 2),
        paddle.normal(3, 2 * ones),
        paddle.normal(means, 2 * ones.reshape([-1, 1])),
    ):
        assert values.shape == [COUNT]
        assert (values.numpy().mean(), values.numpy().std()) == pytest.approx((3, 2), abs=0.02)
    means.stop_gradient = False
    assert paddle.grad(paddle.normal(means), means)[0].numpy().min() == 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-0.7, 0.1), (-3, 0), (100, 102), (-6e4, 6e4)])
def test_uniform_stays_below_its_upper_bound(dtype, low, high):
    values = to_array(paddle.uniform([COUNT], dtype, low, high))
    assert low <= values.min() and values.max() < high
    assert values.mean() == pytest.approx((low + high) / 2, abs=0.04 * (high - low))


def test_uniform_distribution_and_extreme_ranges():
    assert distance(paddle.uniform([COUNT], min=-2, max=6).numpy(), lambda x: (x + 2) / 8) < 1.95
    values = paddle.uniform([99], "float64", -1.7e308, 1.7e308).numpy()
    assert np.isfinite(values).all() and values.min() < -1e308 and values.max() > 1e308
    assert paddle.uniform([2], min=3, max=3).tolist() == [3, 3]
    assert set(paddle.uniform([99], min=2**24, max=2**24 + 2).tolist()) == {2**24}


def test_a_seed_argument_bypasses_the_generator():
    assert paddle.uniform([5], seed=3).tolist() == paddle.uniform([5], seed=3).tolist()
    following = paddle.rand([5]).tolist()
    paddle.seed(7)
    assert paddle.rand([5]).tolist() == following


def test_randint_is_uniform_over_small_and_huge_ranges():
    values, counts = np.unique(paddle.randint(-2, 3, [COUNT]).numpy(), return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1, 2] and counts == pytest.approx(COUNT / 5, rel=0.02)
    # Taking 64 bits modulo this range would make its first third twice as likely as the others.
    values = paddle.randint(-(2**63), 2**62, [COUNT]).numpy()
    assert (values < -(2**62)).mean() == pytest.approx(1 / 3, abs=0.005)
    assert np.bincount(values % 3) == pytest.approx(COUNT / 3, rel=0.02)
    assert paddle.randint(1).tolist() == [0]
    assert paddle.randint(0, 256, [9999], "uint8").numpy().max() == 255


def test_randperm_gives_every_order_equally_often():
    assert sorted(paddle.randperm(1500, "int32").tolist()) == list(range(1500))
    assert paddle.randperm(0).shape == [0]
    counts = collections.Counter(tuple(paddle.randperm(3).tolist()) for _ in range(6000))
    assert len(counts) == 6 and all(900 < count < 1100 for count in counts.values())


def test_shapes():
    assert paddle.rand([]).shape == [] and paddle.randn([2, 0]).shape == [2, 0]
    assert paddle.rand(2, 3).shape == paddle.randn(size=(2, 3)).shape == [2, 3]
    assert not paddle.randn([2], requires_grad=True).stop_gradient


def test_dropout_at_its_limits():
    x = paddle.full([37], math.inf)
    assert F.dropout(x, 0) is x and not F.dropout(x, 1).numpy().any()
    assert set(F.dropout(x).tolist()) == {0, math.inf}
    assert F.dropout(x).tolist() != F.dropout(x).tolist()


def test_dropout_in_place():
    x = paddle.ones([64])
    x.stop_gradient = False
    y = x.clone()
    assert F.dropout(y, inplace=True) is y and set(y.tolist()) == {0, 2}
    assert paddle.grad(y, x)[0].tolist() == y.tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: paddle.rand([-1]),
        lambda: paddle.randn([2**40, 2**40]),
        lambda: paddle.rand([1], "int32"),
        lambda: paddle.randn([1], "bool"),
        lambda: paddle.uniform([1], "float16", max=1e5),
        lambda: paddle.uniform([1], min=math.nan),
        lambda: paddle.normal(),
        lambda: paddle.randint(0),
        lambda: paddle.randint(3, 3),
        lambda: paddle.randint(0, 2**31 + 1, dtype="int32"),
        lambda: paddle.randint(5, dtype="float32"),
        lambda: paddle.randperm(-1),
        lambda: paddle.randperm(3000, "float16"),
        lambda: F.dropout(paddle.ones([1]), 1.5),
        lambda: F.dropout(paddle.ones([1]), math.nan),
        lambda: F.dropout(paddle.ones([1]), axis=1),
        lambda: F.dropout(paddle.ones([1]), mode="upscale"),
    ],
)
def test_bad_arguments(call):
    with pytest.raises((ValueError, TypeError, IndexError, MemoryError)):
        call()
