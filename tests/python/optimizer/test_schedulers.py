"""Schedules of the learning rate, against values worked out by hand."""

import math

import numpy as np
import pytest

import oarlock as paddle
from oarlock.optimizer import lr

SCHEDULES = [
    (lambda: lr.CosineAnnealingDecay(5, 3, 1), [5, 4, 2, 1, 2, 4, 5, 4]),
    (lambda: lr.CosineAnnealingWarmRestarts(5, 3, 1, 1), [5, 4, 2, 5, 4, 2, 5]),
    (lambda: lr.CosineAnnealingWarmRestarts(4, 1, 3), [4, 4, 3, 1, 4]),
    (lambda: lr.CyclicLR(1, 7, 2, 3), [1, 4, 7, 5, 3, 1, 4]),
    (lambda: lr.CyclicLR(0, 8, 1, mode="triangular2"), [0, 8, 0, 4, 0, 2]),
    (lambda: lr.CyclicLR(0, 8, 1, mode="exp_range", exp_gamma=0.5), [0, 4, 0, 1]),
    (lambda: lr.CyclicLR(0, 6, 1, scale_fn=lambda cycle: 1 / cycle), [0, 6, 0, 3, 0, 2]),
    (lambda: lr.CyclicLR(0, 1, 1, scale_fn=float, scale_mode="iterations"), [0, 1, 0, 3]),
    (lambda: lr.LinearLR(8, 2, 0.25, 0.75), [2, 4, 6, 6]),
    (lambda: lr.OneCycleLR(8, 6, 2, 0, 0.5), [4, 6, 8, 6, 2, 0]),
    (lambda: lr.OneCycleLR(8, 8, 2, 0, 0.25, "linear", True), [4, 8, 4, 3.2, 2.4, 1.6, 0.8, 0]),
    (lambda: lr.ExponentialDecay(8, 0.5), [8, 4, 2, 1]),
    (lambda: lr.InverseTimeDecay(6, 0.5), [6, 4, 3, 2.4]),
    (lambda: lr.LambdaDecay(2, lambda epoch: epoch**2), [0, 2, 8, 18]),
    (lambda: lr.LinearWarmup(9, 2, 1, 5), [1, 3, 9, 9]),
    (lambda: lr.LinearWarmup(lr.CosineAnnealingDecay(4, 2), 2, 0, 4), [0, 2, 4, 2, 0, 2]),
    (lambda: lr.MultiStepDecay(8, [1, 3], 0.5), [8, 4, 4, 2, 2]),
    (lambda: lr.MultiplicativeDecay(1, lambda epoch: epoch + 1), [1, 2, 6, 24]),
    (lambda: lr.NaturalExpDecay(9, math.log(3)), [9, 3, 1, 1 / 3]),
    (lambda: lr.NoamDecay(4, 4, 16), [0, 1, 2, 3, 4, 8 / 5**0.5]),
    (lambda: lr.PiecewiseDecay([1, 3], [7, 5, 2]), [7, 5, 5, 2, 2]),
    (lambda: lr.PolynomialDecay(5, 2, 1, power=2), [5, 2, 1, 1]),
    (lambda: lr.PolynomialDecay(12, 2, 0, cycle=True), [12, 6, 0, 3, 0, 2]),
    (lambda: lr.StepDecay(8, 2, 0.5), [8, 8, 4, 4, 2]),
]


def rates(scheduler, count):
    found = []
    for _ in range(count):
        found.append(scheduler())
        scheduler.step()
    return pytest.approx(found)


@pytest.mark.parametrize(("make", "want"), SCHEDULES)
def test_stepping_jumping_and_resuming_agree(make, want):
    assert rates(make(), len(want)) == want
    jumping, resumed = make(), make()
    for epoch in reversed(range(len(want))):
        jumping.step(epoch)
        resumed.set_state_dict(jumping.state_dict())
        assert rates(resumed, len(want) - epoch) == want[epoch:]


def test_restarts_take_fractions_of_epochs():
    scheduler = lr.CosineAnnealingWarmRestarts(4, 1, 3)
    scheduler.step(2.5)
    assert (scheduler(), scheduler.last_epoch, scheduler.T_i) == (pytest.approx(2), 2, 3)


def test_one_cycle_ends():
    with pytest.raises(ValueError, match="only 4 steps, got 5"):
        lr.OneCycleLR(1, 4).step(5)


@pytest.mark.parametrize("wrap", [float, np.float32, lambda x: paddle.to_tensor([float(x)])])
@pytest.mark.parametrize(
    ("options", "metrics", "want"),
    [
        ({"patience": 1}, [5, 5, 4, 4, 4, 4, 4], [8, 8, 8, 8, 4, 4, 2]),
        ({"mode": "max"}, [1, 2, 1], [8, 8, 4]),
        ({"threshold": 0.5}, [10, 6, 4], [8, 4, 4]),
        ({"threshold": 2, "threshold_mode": "abs"}, [10, 7, 6], [8, 8, 4]),
        ({"cooldown": 1, "min_lr": 3}, [1, 1, 1, 1, 1, 1], [8, 4, 4, 3, 3, 3]),
        ({"epsilon": 3}, [1, 1, 1], [8, 4, 4]),
    ],
)
def test_plateaus(options, metrics, want, wrap):
    state = lr.ReduceOnPlateau(8).state_dict()
    for metric, rate in zip(metrics, want, strict=True):
        scheduler = lr.ReduceOnPlateau(8, **{"factor": 0.5, "patience": 0} | options)
        scheduler.set_state_dict(state)
        scheduler.step(wrap(metric))
        assert scheduler() == rate
        state = scheduler.state_dict()


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: lr.StepDecay(1, 1.5), TypeError, "step_size"),
        (lambda: lr.CosineAnnealingDecay(1, 0), AssertionError, "T_max"),
        (lambda: lr.MultiStepDecay(1, [3, 2]), ValueError, "milestones"),
        (lambda: lr.PiecewiseDecay([1, 2], [1, 2]), ValueError, "more values"),
        (lambda: lr.ReduceOnPlateau(1, "best"), ValueError, "mode"),
        (lambda: lr.ReduceOnPlateau(1).step(paddle.ones([2])), AssertionError, "size"),
    ],
)
def test_bad_arguments(make, error, words):
    with pytest.raises(error, match=words):
        make()
