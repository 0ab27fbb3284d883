"""Laplacians, solves, per-sample gradients and FFTs: value and gradient, compiled."""

import sys
from contextlib import ExitStack
from statistics import median

import numpy as np

from numerics_problems import PROBLEMS
from turns import LOSS_TOLERANCE, Worker, microseconds, print_row, speedups, take_turns

__all__ = ["PROBLEMS", "compare"]


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})" if ratios else "-"


def compare(problems: list[str], pythons: dict[str, str], turns: int, seconds: float) -> None:
    pythons = pythons | ({"folx": pythons["jax"]} if "jax" in pythons else {})
    print(f"\nMicroseconds a step: the median of {turns} turns")
    print_row("", pythons, ["over JAX or PyTorch", "over folx"])
    for problem in problems:
        with ExitStack() as stack:
            started = {
                name: Worker(
                    stack, f"{problem} in {name}", [python, "numerics_worker.py", name, problem]
                )
                for name, python in pythons.items()
                if name != "folx" or problem.startswith("lap")
            }
            workers = {name: one for name, one in started.items() if "sizes" in one.ready}
            sizes = {name: worker.ready["sizes"] for name, worker in workers.items()}
            if not all(np.allclose(x, sizes["oarlock"], LOSS_TOLERANCE, 0) for x in sizes.values()):
                sys.exit(f"{problem}: the values or gradients disagree: {sizes}")
            results = take_turns(workers, turns, seconds)
        times = [microseconds(median(results[x].steps)) if x in results else "-" for x in pythons]
        rivals = ["jax", "torch"], ["folx"]
        print_row(problem, times, [spread(speedups(results, "oarlock", x)) for x in rivals])
