"""Paddle's arguments and results for the quasi-Newton methods of oarlock/optim/lbfgs.h."""

from __future__ import annotations

import operator
from collections.abc import Callable

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.tensor.creation import to_tensor


def _minimize(
    caller: str,
    function: Callable[[Tensor], Tensor],
    start: Tensor,
    limits: tuple[int, float, float],
    estimate: Tensor | None,
    search: tuple[str, int, float],
    dtype: str,
    history_size: int | None,
) -> tuple[Tensor, ...]:
    if dtype not in ("float32", "float64"):
        raise ValueError(f"{caller}: dtype must be 'float32' or 'float64', got {dtype!r}")
    check_tensor(caller, start, "initial_position")
    if estimate is not None:
        check_tensor(caller, estimate, "initial_inverse_hessian_estimate")
    if start.dtype != _C.to_dtype(dtype):
        raise ValueError(f"{caller}: initial_position is {start.dtype}, but dtype is {dtype!r}")
    method, trials, length = search
    if method != "strong_wolfe":
        raise NotImplementedError(
            f"{caller}: line_search_fn must be 'strong_wolfe', got {method!r}"
        )
    is_converged, calls, *rest = _C.minimize_quasi_newton(
        function, start, *limits, estimate, trials, length, history_size
    )
    return to_tensor([is_converged]), to_tensor([calls]), *rest


def minimize_bfgs(
    objective_func: Callable[[Tensor], Tensor],
    initial_position: Tensor,
    max_iters: int = 50,
    tolerance_grad: float = 1e-7,
    tolerance_change: float = 1e-9,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Minimizes a function from a vector to a number, keeping a whole inverse Hessian.

    Returns whether it converged, the number of calls, and the last position with its value,
    gradient and inverse Hessian. It has converged once no element of the gradient exceeds
    ``tolerance_grad``, or none of the next direction ``tolerance_change``.
    """
    return _minimize(
        "minimize_bfgs",
        objective_func,
        initial_position,
        (max_iters, tolerance_grad, tolerance_change),
        initial_inverse_hessian_estimate,
        (line_search_fn, max_line_search_iters, initial_step_length),
        dtype,
        None,
    )


def minimize_lbfgs(
    objective_func: Callable[[Tensor], Tensor],
    initial_position: Tensor,
    history_size: int = 100,
    max_iters: int = 50,
    tolerance_grad: float = 1e-8,
    tolerance_change: float = 1e-8,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """As ``minimize_bfgs``, but keeps only the last steps, and returns no inverse Hessian."""
    return _minimize(
        "minimize_lbfgs",
        objective_func,
        initial_position,
        (max_iters, tolerance_grad, tolerance_change),
        initial_inverse_hessian_estimate,
        (line_search_fn, max_line_search_iters, initial_step_length),
        dtype,
        operator.index(history_size),
    )[:-1]
