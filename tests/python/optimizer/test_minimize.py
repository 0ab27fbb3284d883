"""BFGS and L-BFGS on a function of one vector."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oarlock as paddle
from oarlock.incubate.optimizer.functional import minimize_bfgs, minimize_lbfgs

both = pytest.mark.parametrize("minimize", [minimize_bfgs, minimize_lbfgs])
HESSIAN = np.array([[4.0, 1, 0], [1, 3, -1], [0, -1, 2]])


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def bowl(x):
    return (x - 1) @ paddle.to_tensor(HESSIAN) @ (x - 1) / 2


@both
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("float64", 1e-7)])
def test_it_finds_the_minimum(minimize, dtype, tolerance):
    start, calls = paddle.to_tensor([-1.2, 1.0], dtype, stop_gradient=False), []
    with paddle.no_grad():
        is_converged, count, x, value, gradient, *_ = minimize(
            lambda x: calls.append(x) or rosenbrock(x), start, max_iters=200, dtype=dtype
        )
    assert_allclose(x.numpy(), 1, atol=tolerance)
    assert count.tolist() == [len(calls)] and (
        is_converged.tolist() == [True] or dtype == "float32"
    )
    assert start.grad is None and start[1] == 1 and x.stop_gradient
    x.stop_gradient = False
    assert value == rosenbrock(x) and (gradient == paddle.grad(rosenbrock(x), x)[0]).all()


@both
def test_the_true_inverse_hessian_takes_one_step(minimize):
    estimate = paddle.to_tensor(np.linalg.inv(HESSIAN))
    is_converged, count, x, *_ = minimize(
        bowl,
        paddle.zeros([3], "float64"),
        initial_inverse_hessian_estimate=estimate,
        dtype="float64",
    )
    assert is_converged and count == 2
    assert_allclose(x.numpy(), 1)


@pytest.mark.parametrize("first", [None, np.diag([0.1, 0.2, 0.3])])
def test_the_two_agree_until_the_history_is_full(first):
    start = paddle.to_tensor([-1.2, 1, 0.5], "float64")
    options = {"max_iters": 6, "dtype": "float64"}
    options["initial_inverse_hessian_estimate"] = None if first is None else paddle.to_tensor(first)
    full = minimize_bfgs(rosenbrock, start, **options)
    assert not full[0]
    assert_allclose(minimize_lbfgs(rosenbrock, start, 5, **options)[2].numpy(), full[2].numpy())
    assert not paddle.allclose(minimize_lbfgs(rosenbrock, start, 1, **options)[2], full[2])


def test_the_estimate_meets_the_secant_equation():
    start = paddle.zeros([3], "float64")
    _, _, x, _, _, estimate = minimize_bfgs(bowl, start, 1, dtype="float64")
    assert_allclose(estimate.numpy() @ HESSIAN @ x.numpy(), x.numpy())


@both
def test_nan_is_no_minimum(minimize):
    is_converged, count, *_ = minimize(lambda x: x.log().sum(), paddle.to_tensor([-1.0]))
    assert not is_converged and count == 1


@both
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dtype": "float16"}, ValueError, "dtype must be"),
        ({"dtype": "float64"}, ValueError, "but dtype is"),
        ({"line_search_fn": "armijo"}, NotImplementedError, "strong_wolfe"),
        ({"initial_step_length": 0}, ValueError, "positive length"),
        ({"objective_func": lambda x: x}, ValueError, "one real number"),
        ({"initial_inverse_hessian_estimate": [[1.0]]}, ValueError, "but the position"),
        ({"initial_inverse_hessian_estimate": [[1.0, 0.5], [0, 1]]}, ValueError, "symmetric"),
        ({"initial_inverse_hessian_estimate": [[1.0, 2], [2, 1]]}, ValueError, "positive.definite"),
    ],
)
def test_bad_arguments(minimize, options, error, message):
    given = {key: paddle.to_tensor(x) if isinstance(x, list) else x for key, x in options.items()}
    with pytest.raises(error, match=message):
        minimize(**{"objective_func": rosenbrock, "initial_position": paddle.zeros([2])} | given)
