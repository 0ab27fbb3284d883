"""Snapshots of the random generator."""

import copy
import io
import pickle
import random

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock.framework import core


def draws():
    return paddle.rand([3]).tolist(), paddle.poisson(paddle.full([3], 1e4)).tolist()


def saved_and_loaded(value, **options):
    paddle.save(value, stream := io.BytesIO())
    stream.seek(0)
    return paddle.load(stream, **options)


@pytest.mark.parametrize(
    "carried",
    [
        copy.deepcopy,
        lambda state: pickle.loads(pickle.dumps(state)),
        lambda state: paddle.load(io.BytesIO(pickle.dumps(state))),
        saved_and_loaded,
        lambda state: saved_and_loaded(state, trusted=True),
    ],
)
def test_a_state_repeats_the_draws(carried):
    assert paddle.manual_seed(2**63 + 5).initial_seed() == 2**63 + 5
    earlier = draws()
    state = carried(paddle.get_rng_state())
    later = draws()
    paddle.seed(1)
    paddle.set_rng_state(state)
    assert draws() == later != earlier
    assert paddle.random.initial_seed() == state[0].current_seed() == 2**63 + 5


def test_the_states_of_a_whole_process_are_saved_together():
    state = core.default_cpu_generator().get_state()
    states = {"python": random.getstate(), "numpy": np.random.get_state()}
    loaded = saved_and_loaded(states | {"cuda": [state], "cpu": state}, return_numpy=True)
    assert (loaded["cuda"], loaded["cpu"], loaded["python"]) == ([state], state, states["python"])


def test_a_state_from_paddle_gives_its_seed_and_a_stream_of_its_own():
    def load(twister):
        state = pickle.dumps((-1, 5, 0, list(twister)), 2)[2:-1]
        made = b"\x80\x02cpaddle.base.libpaddle\nGeneratorState\n)\x81" + state + b"b."
        return paddle.load(io.BytesIO(made))

    assert load(b"12 34").current_seed() == 5
    assert load(b"12 34") == load(b"12 34") != load(b"12 35") != paddle.seed(5).get_state()


def test_every_spelling_reaches_the_one_generator():
    paddle.device.manual_seed(4)
    state, first = paddle.device.get_rng_state(), draws()
    paddle.device.set_rng_state(state, "cpu")
    assert draws() == first
    paddle.Generator("cpu").manual_seed(4)
    assert draws() == first
    assert paddle.Generator().seed() == paddle.random.initial_seed() != 4
    assert paddle.seed(4).random() == paddle.seed(4).random() != paddle.Generator().random()
    paddle.set_cuda_rng_state(paddle.get_cuda_rng_state())


def test_bad_states():
    with pytest.raises(ValueError, match="0 states for 1 devices"):
        paddle.set_rng_state([])
    with pytest.raises(TypeError, match="expected a GeneratorState, got 3"):
        paddle.set_rng_state([3])


class SecondStream:
    """Drops values by a state of its own, as a tracker does under model parallelism."""

    def __init__(self):
        self.state = paddle.seed(1).get_state()
        paddle.seed(2)

    def __call__(self, x):
        outer = paddle.device.get_rng_state()
        paddle.device.set_rng_state(self.state)
        y = F.dropout(x)
        self.state = paddle.device.get_rng_state()
        paddle.device.set_rng_state(outer)
        return F.dropout(y * x)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: paddle.jit.to_static(lambda x: f(x)),
        lambda f: lambda x: paddle.autograd.recompute(f, x),
    ],
)
def test_switching_states_inside_a_function_is_as_in_eager_code(wrap):
    def history(wrap):
        stream, seen = SecondStream(), []
        function = wrap(stream)
        for _ in range(5):
            x = paddle.ones([64]).requires_grad_()
            function(x).sum().backward()
            seen.append((x.grad.tolist(), stream.state, paddle.get_rng_state()))
        return seen

    assert history(wrap) == history(lambda f: f)


def test_a_state_rewinds_the_replays_of_a_static_function():
    function = paddle.jit.to_static(lambda x: F.dropout(x) + paddle.standard_gamma(x))
    x, state = paddle.ones([64]), paddle.get_rng_state()
    first = [function(x).tolist() for _ in range(4)]
    paddle.set_rng_state(state)
    assert [function(x).tolist() for _ in range(4)] == first
    assert first[2] != first[3]


def test_a_saved_program_cannot_hold_a_state(tmp_path):
    with pytest.raises(Exception, match="cannot hold"):
        stream = SecondStream()
        paddle.jit.save(
            paddle.jit.to_static(lambda x: stream(x)), str(tmp_path / "f"), [paddle.ones([2])]
        )
