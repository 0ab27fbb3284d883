"""LookAhead and ModelAverage, against values worked out by hand."""

import pytest

import oarlock as paddle
from oarlock.incubate import LookAhead, ModelAverage
from oarlock.optimizer import SGD
from test_optimizers import parameter, step


@pytest.mark.parametrize("minimizes", [False, True])
def test_look_ahead_keeps_a_share_of_each_way(minimizes):
    p, idle, seen = parameter([0]), parameter([5]), []
    optimizer = LookAhead(SGD(1.0, [{"params": [p, idle]}]), 0.25, 3)
    for _ in range(6):
        (loss := -4 * p.sum()).backward()
        optimizer.minimize(loss) if minimizes else optimizer.step()
        optimizer.clear_grad()
        seen.append(p.item())
    assert (seen, idle.item()) == ([4, 8, 6, 10, 14, 9], 5)


def test_look_ahead_resumes_its_way():
    p = parameter([8], "w")
    optimizer = LookAhead(SGD(1.0, [p]), 0.5, 1)
    optimizer.set_state_dict({"w_slow_0": paddle.to_tensor([2.0])})
    step(optimizer, (p, [2]))
    assert p.item() == optimizer.state_dict()["w_slow_0"].item() == 4


def test_look_ahead_resumes_in_the_middle_of_a_way():
    p = parameter([0], "w")
    optimizer = LookAhead(SGD(1.0, [p]), 0.25, 3)
    for _ in range(6):
        step(optimizer, (p, [-4]))
        state, optimizer = optimizer.state_dict(), LookAhead(SGD(1.0, [p]), 0.25, 3)
        optimizer.set_state_dict(state)
    assert p.item() == 9


def test_look_ahead_moves_master_weights_too():
    p = parameter([0], dtype="float16")
    optimizer = LookAhead(SGD(1.0, [p], multi_precision=True), 0.5, 2)
    for _ in range(3):
        step(optimizer, (p, [-2]))
    assert p.item() == 5


def test_the_average_covers_the_last_two_windows():
    p, seen = parameter([0], "w"), []
    average = ModelAverage(0.5, [p], 2, 3)
    with average.apply():
        assert p.item() == 0
    for value in range(1, 9):
        p.set_value([float(value)])
        step(average, (p, [0]))
        with average.apply():
            seen.append(p.item())
        assert p.item() == value
    assert seen == [1, 1.5, 2, 3.5, 4, 4.5, 6, 6.5]
    resumed = ModelAverage(0.5, [p], 2, 3)
    resumed.set_state_dict(average.state_dict())
    with resumed.apply(need_restore=False):
        pass
    assert p.item() == 6.5
    resumed.restore()
    assert p.item() == 8
