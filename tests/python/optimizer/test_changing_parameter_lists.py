"""An optimizer's state stays with its parameter, wherever the program moves that."""

import copy

import pytest

import oarlock as paddle


def start():
    a, b = (paddle.create_parameter([1], "float32", is_bias=True) for _ in range(2))
    groups = [{"params": [a]}, {"params": [b]}]
    optimizer = paddle.optimizer.Momentum(1.0, 0.5, groups)
    step(optimizer, a, b)
    return optimizer, a, b


def step(optimizer, *parameters):
    sum(parameters).backward()
    optimizer.step()
    optimizer.clear_grad()


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda groups: groups.reverse(),
        lambda groups: groups[0]["params"].append(groups[1]["params"].pop()),
        lambda groups: groups[1]["params"].extend(groups.pop(0)["params"]),
    ],
    ids=["reordered", "moved", "merged"],
)
def test_changed_groups(change, is_static):
    optimizer, a, b = start()
    twin, *expected = start()

    def train():
        step(optimizer, a, b * 2)

    run = paddle.jit.to_static(train, full_graph=True) if is_static else train
    for number in range(8):
        if number == 4:
            change(optimizer._param_groups)
        run()
        step(twin, expected[0], expected[1] * 2)
    assert [a.item(), b.item()] == [x.item() for x in expected]


def test_a_parameter_that_leaves_and_returns():
    optimizer, a, b = start()
    group = optimizer._param_groups.pop(0)
    step(optimizer, b)
    assert optimizer.state_dict()[f"{a.name}_velocity_0"].item() == 1
    optimizer._param_groups.append(group)
    step(optimizer, a)
    assert a.item() == -2.5


@pytest.mark.parametrize("in_python", [False, True])
def test_a_deep_copy_keeps_the_state(in_python):
    optimizer, a, _ = start()
    if in_python:
        assert optimizer._accumulators
    optimizer, a = copy.deepcopy((optimizer, a))
    step(optimizer, a)
    assert a.item() == -2.5
