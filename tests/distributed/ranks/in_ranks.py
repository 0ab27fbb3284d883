"""What the tests in each rank share. Every rank can work out what the others hold."""

import os

import numpy as np
import pytest

import oarlock as paddle
import oarlock.distributed as dist

DEVICE = os.environ["OARLOCK_TEST_IN_RANKS"]
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS = range(SIZE)
LAST = SIZE - 1
several_ranks = pytest.mark.skipif(SIZE == 1, reason="needs another rank")


def values_of(rank, *shape, dtype="float32"):
    return np.random.default_rng([rank, *shape]).standard_normal(shape).astype(dtype)


def own(*shape, dtype="float32"):
    return paddle.to_tensor(values_of(RANK, *shape, dtype=dtype))


def all_values(*shape, dtype="float32"):
    return np.stack([values_of(rank, *shape, dtype=dtype) for rank in RANKS])


def assert_close(actual, expected, tolerance=1e-5):
    actual, expected = (x.numpy() if paddle.is_tensor(x) else x for x in (actual, expected))
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_same_on_all_ranks(tensors):
    everyones = []
    dist.all_gather_object(everyones, [x.numpy().tobytes() for x in tensors])
    assert everyones == everyones[:1] * SIZE


def leaf(x):
    x.stop_gradient = False
    return x
