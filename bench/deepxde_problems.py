"""Solves a problem with DeepXDE, on the backend that DDE_BACKEND names: Adam, then L-BFGS.

Usage: deepxde_problems.py PROBLEM [ADAM_STEPS LBFGS_STEPS]. The last line printed is JSON.
"""

import json
import sys
import time

import deepxde as dde
import numpy as np


def poisson() -> tuple[dde.data.PDE, list[int]]:
    """-(u_xx + u_yy) = 2 pi^2 sin(pi x) sin(pi y) on the unit square, and zero on its edge."""

    def residual(x: object, u: object) -> object:
        wave = dde.backend.sin(np.pi * x[:, :1]) * dde.backend.sin(np.pi * x[:, 1:])
        laplacian = dde.grad.hessian(u, x, i=0, j=0) + dde.grad.hessian(u, x, i=1, j=1)
        return laplacian / (2 * np.pi**2) + wave

    def solution(x: np.ndarray) -> np.ndarray:
        return np.sin(np.pi * x).prod(axis=1, keepdims=True)

    square = dde.geometry.Rectangle([0, 0], [1, 1])
    edge = dde.icbc.DirichletBC(square, lambda x: 0, lambda x, on_edge: on_edge)
    return dde.data.PDE(square, residual, edge, 400, 80, solution=solution), [2, 32, 32, 32, 1]


def beam() -> tuple[dde.data.PDE, list[int]]:
    """w'''' = 24 on [0, 1], clamped at both ends."""

    def residual(x: object, w: object) -> object:
        return dde.grad.hessian(dde.grad.hessian(w, x), x) / 24 - 1

    def solution(x: np.ndarray) -> np.ndarray:
        return (x * (1 - x)) ** 2

    span = dde.geometry.Interval(0, 1)
    kinds = (dde.icbc.DirichletBC, dde.icbc.NeumannBC)
    ends = [kind(span, lambda x: 0, lambda x, at_end: at_end) for kind in kinds]
    return dde.data.PDE(span, residual, ends, 32, 2, solution=solution), [1, 20, 20, 20, 1]


def solve(problem: str, adam_steps: int = 1000, lbfgs_steps: int = 500) -> dict[str, float]:
    dde.config.set_random_seed(0)
    data, sizes = {"poisson": poisson, "beam": beam}[problem]()
    model = dde.Model(data, dde.nn.FNN(sizes, "tanh", "Glorot uniform"))
    start = time.perf_counter()
    model.compile("adam", lr=2e-3)
    model.train(iterations=adam_steps)
    middle = time.perf_counter()
    dde.optimizers.set_LBFGS_options(maxiter=lbfgs_steps)
    model.compile("L-BFGS")
    _, state = model.train()
    end = time.perf_counter()
    points = data.geom.uniform_points(1024)
    return {
        "adam": middle - start,
        "lbfgs": end - middle,
        "lbfgs_steps": state.step - adam_steps,
        "error": float(dde.metrics.l2_relative_error(data.soln(points), model.predict(points))),
    }


if __name__ == "__main__":
    print(json.dumps(solve(sys.argv[1], *map(int, sys.argv[2:]))))
