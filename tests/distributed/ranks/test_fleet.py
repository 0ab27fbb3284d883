"""`fleet` trains in data parallel, and refuses every other kind of parallelism."""

import numpy as np
import pytest

import oarlock as paddle
from in_ranks import RANK, SIZE
from oarlock.distributed import fleet
from oarlock.distributed.fleet.base import topology
from oarlock.distributed.fleet.layers.mpu.random import RNGStatesTracker


@pytest.fixture
def own_fleet(monkeypatch):
    monkeypatch.setattr(topology, "_HYBRID_PARALLEL_GROUP", None)
    return fleet.Fleet()


def test_gradients_are_averaged(own_fleet):
    own_fleet.init(is_collective=True)
    layer = paddle.nn.Linear(1, 1)
    own_fleet.distributed_model(layer)(paddle.full([1, 1], float(RANK))).sum().backward()
    assert float(layer.weight.grad) == pytest.approx((SIZE - 1) / 2)


def test_each_rank_holds_the_whole_model(own_fleet):
    groups = own_fleet.init(is_collective=True).get_hybrid_communicate_group()
    assert (groups.get_data_parallel_rank(), groups.get_data_parallel_world_size()) == (RANK, SIZE)
    assert groups.get_model_parallel_group().ranks == [RANK]
    assert fleet.meta_parallel.ColumnParallelLinear(2, 12).weight.shape == [2, 12]


@pytest.mark.parametrize(
    ("name", "value"),
    [("hybrid_configs", {"mp_degree": 2}), ("hybrid_configs", {"pp_degree": 2}), ("amp", True)],
)
def test_other_strategies_are_refused(own_fleet, name, value):
    strategy = fleet.DistributedStrategy()
    setattr(strategy, name, value)
    with pytest.raises(NotImplementedError, match="only data parallelism"):
        own_fleet.init(is_collective=True, strategy=strategy)
    with pytest.raises(AttributeError, match=r"call fleet\.init"):
        own_fleet.distributed_model(paddle.nn.Identity())


def test_a_named_stream_advances_apart_from_the_generator():
    def draws(seed):
        paddle.seed(seed)
        return [paddle.rand([3]).numpy() for _ in range(2)]

    named, general, tracker = draws(1), draws(2), RNGStatesTracker()
    paddle.seed(2)
    tracker.add("named", 1)
    for step in range(2):
        with tracker.rng_state("named"):
            np.testing.assert_array_equal(paddle.rand([3]), named[step])
        np.testing.assert_array_equal(paddle.rand([3]), general[step])
