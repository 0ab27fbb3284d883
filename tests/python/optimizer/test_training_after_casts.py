"""Casting a layer keeps its optimizer's state and its gradient hooks."""

import pytest

import oarlock as paddle
from oarlock import nn

CASTS = {
    "to": lambda net: net.to(dtype="float64"),
    "there and back": lambda net: net.astype("float64").float(),
    "half": lambda net: net.astype("float16"),
    "decorate": lambda net: paddle.amp.decorate(net, level="O2", master_grad=True),
}


@pytest.mark.parametrize("is_in_python", [False, True])
@pytest.mark.parametrize("multi_precision", [False, True])
@pytest.mark.parametrize("cast", CASTS)
def test_state_and_hooks_stay(cast, multi_precision, is_in_python, set_flags):
    set_flags(amp_on_cpu=True)
    net = nn.Linear(1, 1)
    hook = net.bias.register_hook(lambda gradient: gradient * 2)
    optimizer = paddle.optimizer.Momentum(1, 0.5, [net.bias], multi_precision=multi_precision)
    if is_in_python:
        optimizer._finish_update = lambda block, pairs: None

    def step():
        net.bias.sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        return net.bias.item()

    assert step() == -2
    CASTS[cast](net)
    assert step() == -5
    net.float()
    hook.remove()
    assert step() == -7.5
    assert [x.item() for x in optimizer.state_dict().values()] == [2.5]
