"""TruncatedNormal and XavierNormal."""

import math

import numpy as np
import pytest

import oarlock
import oarlock as paddle
from oarlock.nn.initializer import TruncatedNormal, XavierNormal


def drawn(initializer, shape=(200, 100), dtype="float64"):
    paddle.seed(1)
    return paddle.create_parameter(shape, dtype, default_initializer=initializer).numpy()


@pytest.mark.parametrize(
    ("a", "b"), [(-2, 2), (0.9, 1.2), (1, math.inf), (-math.inf, -4), (9, 11), (-0.5, 0.5)]
)
def test_truncated_normal_has_the_distribution(a, b):
    values = np.sort(drawn(TruncatedNormal(1, 0.5, a, b)), axis=None)
    assert a < values[0] and values[-1] < b
    side = 1 if b > 1 else -1  # The small tail is the accurate one.
    tail = np.vectorize(lambda x: math.erfc(side * (x - 1) / 0.5 / math.sqrt(2)))
    shares = (tail(values) - tail(a)) / (tail(b) - tail(a))
    assert np.abs(shares - np.linspace(0, 1, values.size)).max() < 2 / math.sqrt(values.size)


def test_truncated_normal_without_room():
    assert drawn(TruncatedNormal(0.5, 0), [2]).tolist() == [0.5, 0.5]
    assert drawn(TruncatedNormal(0, 1, 3, 3), [1]).tolist() == [3]
    assert drawn(TruncatedNormal(5, 1e-30), [], "float16").tolist() == 2
    assert drawn(TruncatedNormal(), [3, 0]).shape == (3, 0)


@pytest.mark.parametrize("options", [{"a": 3}, {"std": -1}, {"mean": math.nan}, {"b": math.nan}])
def test_truncated_normal_refuses(options):
    with pytest.raises(ValueError, match="TruncatedNormal"):
        TruncatedNormal(**options)(oarlock.zeros([2]))


def test_truncated_normal_reads_its_mean_only_when_used():
    assert TruncatedNormal(oarlock.zeros([2, 3]), std=0.02)._std == 0.02


def test_xavier_normal():
    values = drawn(XavierNormal(), (40, 60, 3, 3))
    assert values.std() == pytest.approx(math.sqrt(2 / 900), rel=0.02)
    assert np.abs(values).max() > 3 * values.std()
    assert drawn(XavierNormal(2, 6, gain=3)).std() == pytest.approx(1.5, rel=0.02)
