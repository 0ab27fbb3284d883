"""`numerics_worker.py FRAMEWORK PROBLEM`: answers each "median SECONDS" with the time of a step."""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from numerics_problems import PROBLEMS
from worker import open_reports


def with_func(P: Any, **own: Any) -> SimpleNamespace:
    def value_and_grad(f: Callable) -> Callable:
        return lambda *args: P.func.grad_and_value(f)(*args)[::-1]

    return SimpleNamespace(np=P, vmap=P.func.vmap, value_and_grad=value_and_grad, **own)


def oarlock() -> SimpleNamespace:
    P = importlib.import_module("oarlock")
    return with_func(
        P,
        array=P.to_tensor,
        compile=lambda f: P.jit.to_static(f, full_graph=True),
        laplacian=P.func.laplacian,
        solve_lower=lambda a, b: P.linalg.triangular_solve(a, b, upper=False),
    )


def torch() -> SimpleNamespace:
    P = importlib.import_module("torch")
    return with_func(
        P,
        array=P.tensor,
        compile=lambda f: f,
        laplacian=lambda f: lambda x: P.func.hessian(f)(x).diagonal().sum(),
        solve_lower=lambda a, b: P.linalg.solve_triangular(a, b, upper=False),
    )


def jax() -> SimpleNamespace:
    J = importlib.import_module("jax")
    J.config.update("jax_enable_x64", True)

    # Here this is quicker than the Hessian's trace, and in PyTorch slower.
    def laplacian(f: Callable, x: Any) -> Any:
        def second(v: Any) -> Any:
            return J.jvp(lambda x: J.jvp(f, (x,), (v,))[1], (x,), (v,))[1]

        return J.vmap(second)(J.numpy.eye(len(x), dtype=x.dtype)).sum()

    def compiled(f: Callable) -> Callable:
        f = J.jit(f)
        return lambda *args: J.block_until_ready(f(*args))

    return SimpleNamespace(
        np=J.numpy,
        vmap=J.vmap,
        value_and_grad=J.value_and_grad,
        array=J.numpy.asarray,
        compile=compiled,
        laplacian=lambda f: partial(laplacian, f),
        solve_lower=lambda a, b: J.scipy.linalg.solve_triangular(a, b, lower=True),
    )


def folx() -> SimpleNamespace:
    """JAX, with that library's forward Laplacian."""
    X, forward = jax(), importlib.import_module("folx").forward_laplacian
    X.laplacian = lambda f: lambda x: forward(f)(x).laplacian
    return X


def main(framework: str, problem: str) -> None:
    reports = open_reports()
    try:
        X = {"oarlock": oarlock, "torch": torch, "jax": jax, "folx": folx}[framework]()
    except ImportError as error:
        print(json.dumps({"failure": str(error)}), file=reports)
        return
    arrays, function = PROBLEMS[problem](X, np.random.default_rng(0))
    arrays, step = [X.array(x) for x in arrays], X.compile(function)
    for _ in range(4):
        value, gradients = step(*arrays)
    sizes = [float(abs(x).mean()) for x in (value, *gradients)]
    print(json.dumps({"sizes": sizes}), file=reports)
    for line in sys.stdin:
        time.sleep(0.25)  # Until the threads of the process before have gone to sleep.
        times, end = [], time.perf_counter() + float(line.split()[1])
        while (start := time.perf_counter()) < end:
            step(*arrays)
            times.append(time.perf_counter() - start)
        print(json.dumps({"step": statistics.median(times), "peak": 0}), file=reports)


if __name__ == "__main__":
    main(*sys.argv[1:])
