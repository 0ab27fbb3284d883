"""With full_graph: ordinary models are skipped, guards keep nothing alive, and arrays convert."""

import argparse
import cProfile
import gc
import logging
import math
import pstats
import time
import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import enable_to_static, explain, to_static
from support.guarded_state import Plain, layer_with, static
from support.static_cases import compare_with_eager, data
from test_static_behaviour import Halving, batch, small_net

pytestmark = pytest.mark.usefixtures("no_collections")


class Trainer:
    """Most of its state changes between steps, and is none of the step's business."""

    def __init__(self, kind, wrap):
        self.net, self.rate, self.rng = small_net(), Halving(0.1), np.random.default_rng(0)
        self.optimizer = kind(
            self.rate,
            parameters=[{"params": self.net.parameters()}],
            weight_decay=0.01,
            grad_clip=nn.ClipGradByGlobalNorm(0.5),
        )
        self.options = argparse.Namespace(smoothing=0.1, verbose=False, started=time.time())
        self.logger, self.losses, self.steps = logging.getLogger(), [], 0
        self.learn = wrap(self.learn)

    def learn(self, x, labels):
        assert x.ndim == 2
        with paddle.amp.auto_cast(enable=False):
            logits = self.net(x) / math.sqrt(getattr(self.options, "heat", 2))
        loss = nn.functional.cross_entropy(logits, labels, label_smoothing=self.options.smoothing)
        if self.options.verbose:
            print(loss)
            self.logger.info("learning")
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        return loss

    def train(self):
        for i in range(12):
            self.options.started = time.time()
            self.losses.append(self.learn(*batch(int(self.rng.integers(9)) + i)))
            self.steps += 1
            self.rate.step()
        return self.losses


@pytest.mark.parametrize("kind", ["SGD", "Momentum", "Adam", "AdamW", "RMSProp"])
def test_an_ordinary_trainer_is_skipped(kind):
    (report,) = compare_with_eager(
        lambda wrap: Trainer(getattr(paddle.optimizer, kind), wrap).train(), full_graph=True
    )
    assert report.skips >= 9


def by_names(self, x):
    return getattr(nn.functional, self.activation)(getattr(self, f"fc{x.ndim - 2}")(x))


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2), [2, 3, 4]),
        (lambda: nn.LSTM(4, 3, 2, direction="bidirect"), [2, 3, 4]),
        (lambda: layer_with(by_names, fc0=nn.Linear(4, 4), activation="relu"), [2, 4]),
        (paddle.vision.models.LeNet, [1, 1, 28, 28]),
    ],
)
def test_the_librarys_models_are_skipped(make, shape):
    net = static(make())
    for _ in range(4):
        net(paddle.ones(shape))
    assert explain(net).skips == 2


def test_a_schedulers_fields_count_where_the_step_names_them():
    def case(wrap):
        w, rate = data(0, grad=True), Halving(0.1)
        sgd = paddle.optimizer.SGD(rate, parameters=[w])

        def step():
            (w * sgd._learning_rate.last_epoch).sum().backward()
            sgd.step()
            sgd.clear_grad()

        step = wrap(step)
        for i in range(12):
            if i % 5 == 4:
                rate.step()
            step()
            yield w

    assert compare_with_eager(case, full_graph=True)[0].skips > 0


def test_guards_keep_nothing_alive():
    state = {"config": Plain(scale=2, inner=[Plain()]), "array": np.ones(3), "tensor": data(0)}
    function = static(lambda x, other: other(state["config"].inner[0](x)))
    other = Plain()
    for _ in range(4):
        function(data(0), other)
    assert explain(function).skips == 2
    references = [weakref.ref(x) for x in (other, *state.values(), *state["config"].inner)]
    state.clear()
    del other
    assert [reference() for reference in references] == [None] * 5
    with pytest.raises(KeyError):
        function(data(0), Plain())


def test_a_cycle_through_a_static_function_is_collected():
    trainer = Trainer(paddle.optimizer.SGD, static)
    trainer.train()
    reference = weakref.ref(trainer)
    del trainer
    gc.collect()
    assert reference() is None


def test_the_collectors_finalizers_are_no_part_of_a_call():
    class Cycle:
        def __del__(self):
            pass

    function = static(lambda x: [[] for _ in range(20_000)] and x * 2)  # That starts a collection.
    gc.collect()
    gc.enable()
    for _ in range(4):
        x, garbage = data(0), Cycle()
        garbage.itself = garbage
        del garbage
        function(x)
    assert explain(function).skips == 2


def test_a_new_object_at_an_old_address():
    state = [None]
    function = static(lambda x: x * state[0][0])
    for scale in range(5):
        state[0] = None
        state[0] = [scale]
        assert [function(paddle.ones([])).item() for _ in range(3)] == [scale] * 3


def test_a_profiler_goes_on_seeing_the_function():
    def inner(x):
        return x * 2

    function = static(lambda x: inner(x))
    with cProfile.Profile() as profile:
        for _ in range(4):
            function(data(0))
        inner(1)
    calls = {name: entry[0] for (_, _, name), entry in pstats.Stats(profile).stats.items()}
    assert (calls["inner"], explain(function).skips) == (3, 2)


def test_arrays_become_tensors():
    function = static(lambda x, more: (x * 2, more["y"][0], more["names"]))
    names = np.array(["a"])
    x, y, same = function(np.ones(2, "int32"), more={"y": (np.zeros(()),), "names": names})
    assert (x.dtype, y.dtype, y.shape) == (paddle.int32, paddle.float64, [])
    assert same is names


def test_arrays_stay_in_the_default_mode_and_when_switched_off():
    assert to_static(type)(np.ones(1)) is np.ndarray
    assert to_static(lambda: static(type)(np.ones(1)))() is paddle.Tensor
    enable_to_static(False)
    try:
        assert static(type)(np.ones(1)) is np.ndarray
    finally:
        enable_to_static(True)


def test_a_write_to_an_array_argument_reaches_the_array():
    function, array = static(lambda x: x.add_(1).sum()), np.zeros(2)
    assert [function(array).item() for _ in range(5)] == [2, 4, 6, 8, 10]
    assert array.tolist() == [5, 5] and explain(function).skips > 0
