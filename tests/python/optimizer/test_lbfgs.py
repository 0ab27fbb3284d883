"""L-BFGS. Its line search is tested in C++."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oarlock as paddle
from oarlock import _C
from oarlock.optimizer import LBFGS


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def problem(loss_of=rosenbrock, start=(-1.2, 1.0), dtype="float64", **options):
    x = paddle.to_tensor(np.array(start, dtype), stop_gradient=False)
    optimizer = LBFGS(parameters=[x], **{"line_search_fn": "strong_wolfe"} | options)

    def closure():
        optimizer.clear_grad()
        loss = loss_of(x)
        loss.backward()
        return loss

    return x, optimizer, closure


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
@pytest.mark.parametrize("size", [3, 37, 20_001])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_the_direction_is_that_of_the_bfgs_updates(count, size, dtype, tolerance):
    rng = np.random.default_rng(0)
    gradient, steps = rng.normal(size=size), rng.normal(size=(count, size))
    changes = steps * rng.uniform(1, 2, size)
    rho = 1 / (steps * changes).sum(1)

    def inverse_hessian_times(v, pairs):
        if pairs == 0:
            return 0.7 * v
        s, y, r = steps[pairs - 1], changes[pairs - 1], rho[pairs - 1]
        inner = inverse_hessian_times(v - r * y * (s @ v), pairs - 1)
        return inner - r * s * (y @ inner) + r * s * (s @ v)

    history = [[paddle.to_tensor(x, dtype) for x in part] for part in (steps, changes, rho)]
    direction, slope, _ = _C.lbfgs_direction(paddle.to_tensor(gradient, dtype), *history, 0.7)
    want = -inverse_hessian_times(gradient, count)
    assert_allclose(direction.numpy(), want, rtol=0, atol=tolerance)
    assert slope == pytest.approx(want @ gradient, rel=tolerance)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_finds_the_minimum_with_a_short_history(dtype):
    x, optimizer, closure = problem(start=[-1.2, 1] * 5, dtype=dtype, max_iter=300, history_size=7)
    first = rosenbrock(x).item()
    assert optimizer.step(closure).item() == first
    assert_allclose(x.numpy(), 1, atol=1e-3)
    assert len(optimizer.state["old_sk"]) == 7


@pytest.mark.parametrize(
    ("reason", "options"),
    [
        ("max_iter", {"max_iter": 3, "max_eval": 100}),
        ("max_iter", {"max_iter": 4, "line_search_fn": None}),
        ("max_eval", {"max_eval": 4}),
        ("tolerance_grad", {"start": [1, 1]}),
        ("tolerance_grad", {"max_iter": 99, "tolerance_grad": 1e-3, "tolerance_change": 0}),
        ("tolerance_change", {"max_iter": 99, "tolerance_grad": 0, "tolerance_change": 1e-3}),
        ("line_search", {"loss_of": lambda x: (2 * x.detach() - x).sum()}),
        ("not_finite", {"loss_of": lambda x: x.log().sum()}),
    ],
)
def test_it_says_why_it_stopped(reason, options):
    x, optimizer, closure = problem(**options)
    assert optimizer.stop_reason is None
    optimizer.step(closure)
    assert optimizer.stop_reason == reason
    if reason in ("line_search", "not_finite"):
        assert x.tolist() == [-1.2, 1]


def test_parameters_of_every_kind():
    table = paddle.nn.Embedding(3, 2, sparse=True)
    number = paddle.to_tensor(0.0, "float64", stop_gradient=False)
    unused, frozen = paddle.to_tensor([5.0], stop_gradient=False), paddle.to_tensor([7.0])
    groups = [{"params": [table.weight, frozen]}, {"params": [number, unused]}]
    optimizer = LBFGS(parameters=groups, line_search_fn="strong_wolfe")

    def closure():
        optimizer.clear_grad()
        loss = (table(paddle.to_tensor([1, 1])) - frozen).square().sum() + (number - 2) ** 2
        loss.backward()
        return loss

    optimizer.step(closure)
    assert_allclose([*table.weight[1].tolist(), number.item()], [7, 7, 2], atol=1e-4)
    assert (unused.item(), frozen.item()) == (5, 7)


def test_an_exception_leaves_the_last_accepted_point():
    x, optimizer, closure = problem()
    with pytest.raises(ZeroDivisionError):
        optimizer.step(lambda: closure() if x[1] == 1 else 1 / 0)
    assert x.tolist() == [-1.2, 1]


def test_it_resumes_exactly():
    x, optimizer, closure = problem(max_iter=5)
    optimizer.step(closure)
    file = io.BytesIO()
    paddle.save(optimizer.state_dict(), file)
    file.seek(0)
    y, resumed, same = problem(start=x.numpy(), max_iter=5)
    resumed.set_state_dict(paddle.load(file))
    optimizer.step(closure)
    resumed.step(same)
    assert_array_equal(y.numpy(), x.numpy())
    assert resumed.state_dict()["state"]["n_iter"] == optimizer.state["n_iter"] > 5
    with pytest.raises(ValueError, match="for 2 numbers"):
        problem(start=[1, 2, 3])[1].set_state_dict(optimizer.state_dict())


def test_a_static_loss_takes_the_same_steps():
    results = []
    for loss_of in (rosenbrock, paddle.jit.to_static(rosenbrock, full_graph=True)):
        x, optimizer, closure = problem(loss_of)
        optimizer.step(closure)
        results.append(x.numpy())
    assert_allclose(*results, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"line_search_fn": "armijo"}, RuntimeError),
        ({"history_size": 0}, ValueError),
        ({"weight_decay": 0.1}, NotImplementedError),
        ({"grad_clip": paddle.nn.ClipGradByValue(1)}, NotImplementedError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        problem(**options)


def test_a_step_that_runs_out_of_memory_is_undone():
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    optimizer, calls = paddle.optimizer.LBFGS(0.1, parameters=[x]), []

    def closure():
        calls.append(x.tolist())
        if len(calls) == 4:
            paddle.empty([2**50])
        optimizer.clear_grad()
        (loss := x.pow(4).sum()).backward()
        return loss

    with pytest.raises(MemoryError):
        optimizer.step(closure)
    assert calls[-1] != x.tolist() == [1, 2] and optimizer.state_dict() == {"state": {}}


def test_the_closure_sees_the_state_and_may_change_the_options():
    _, optimizer, closure = problem(line_search_fn=None, max_iter=1e4, max_eval=float("inf"))
    seen = []

    def watched():
        seen.append(optimizer.state_dict()["state"]["n_iter"])
        if len(seen) == 3:
            optimizer.learning_rate = 0.0
        return closure().item()

    assert optimizer.step(watched) == pytest.approx(24.2)
    assert seen == [0, 1, 2, 3] and optimizer.stop_reason == "tolerance_change"
