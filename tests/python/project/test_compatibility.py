"""What version 0.1 wrote and named must go on working. tests/data/README.md describes the files."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from support.public_names import SNAPSHOT, current, losses, read, written

DATA = SNAPSHOT.parent


def test_no_public_name_is_gone():
    before = list(read(SNAPSHOT.read_text()))
    assert len(before) > 2000
    assert losses(before, current()) == []


OLD = "C plugin.h: Table{size,run}\noarlock: add(x,y) pi\n"


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        (" pi", "", "pi is gone"),
        ("x,y", "x,other", "add has lost y"),
        ("size,run", "run,size", "no longer starts with size, run"),
        ("size,run", "size,stop,run", "no longer starts with size, run"),
        ("size,run", "size,run,stop", None),
        ("y) pi", "y,out) pi tau", None),
    ],
)
def test_a_loss_is_noticed_even_after_a_refresh_and_an_addition_is_none(old, new, lost):
    now = list(read(OLD.replace(old, new)))
    for snapshot in (OLD, written([*read(OLD), *now])):
        found = losses(read(snapshot), now)
        assert [lost in loss for loss in found] == [True] if lost else found == []


def ramp(*shape):
    return (np.arange(np.prod(shape)).reshape(shape) % 7 - 3).astype("float32") / 4


def new_run():
    with paddle.utils.unique_name.guard():  # The optimizer's keys hold the parameters' names.
        net = nn.Sequential(nn.Linear(4, 3, bias_attr=False), nn.BatchNorm1D(3), nn.Linear(3, 1))
    for parameter in net.parameters():
        if not parameter.stop_gradient:
            parameter.set_value(ramp(*parameter.shape))
    schedule = paddle.optimizer.lr.StepDecay(0.1, step_size=2, gamma=0.5)
    return net, paddle.optimizer.Adam(schedule, parameters=net.parameters()), schedule


def train(net, adam, schedule, steps):
    for _ in range(steps):
        (net(paddle.to_tensor(ramp(5, 4))) - ramp(5, 1)).square().mean().backward()
        adam.step()
        adam.clear_grad()
        schedule.step()


def assert_close(state, expected):
    assert state.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_allclose(state[key], value, atol=1e-5, err_msg=key, strict=True)


def test_a_stored_checkpoint_holds_the_weights_of_three_steps():
    net, *rest = new_run()
    train(net, *rest, steps=3)
    assert_close(paddle.load(DATA / "checkpoint_v1.pdparams"), net.state_dict())


def test_training_resumes_from_a_stored_checkpoint_as_if_it_had_not_stopped():
    whole, (net, adam, schedule) = new_run(), new_run()
    train(*whole, steps=6)
    assert net.set_state_dict(paddle.load(DATA / "checkpoint_v1.pdparams")) == ([], [])
    adam.set_state_dict(paddle.load(DATA / "checkpoint_v1.pdopt"))
    train(net, adam, schedule, steps=3)
    assert_close(net.state_dict(), whole[0].state_dict())


DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "bfloat16", "float32", "float64", "complex64"]


@pytest.mark.parametrize("mmap", [False, True])
def test_stored_safetensors_hold_every_dtype(mmap):
    state = paddle.load_safetensors(DATA / "tensors_v1.safetensors", mmap=mmap)
    assert (state.pop("scalar").tolist(), state.pop("empty").shape) == (2.5, [0, 3])
    assert sorted(state) == sorted(DTYPES)
    for name, tensor in state.items():
        assert tensor.dtype == getattr(paddle, name)
        assert (
            tensor.tolist()
            == np.minimum([[0, 1, 2], [3, 4, 5]], 1 if name == "bool" else 5).tolist()
        )
