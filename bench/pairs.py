"""Oarlock beside itself: default threads against one thread under load, and against another build.

Each function returns whether the median speed of every workload reached its target.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from steps import spread
from turns import Entrant, measure, microseconds, print_row, speedups

SHARE_OF_ONE_THREAD = 0.75
SHARE_OF_OTHER_BUILD = 1 / 1.05
# It also ends by itself if the benchmark is killed.
SPIN = """
import os
parent = os.getppid()
while os.getppid() == parent:
    sum(range(100_000))
"""


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def compare(
    workloads: list[str],
    modes: list[str],
    pair: dict[str, Entrant],
    target: float,
    turns: int,
    seconds: float,
    statistic: str,
) -> bool:
    ours, other = pair
    print_row("", ["mode", *pair], ["speed-up"])
    missed = []
    for workload in workloads:
        for mode in modes:
            entrants = {name: entrant._replace(mode=mode) for name, entrant in pair.items()}
            results = measure(workload, entrants, turns, seconds, statistic)
            times = [microseconds(median(result.steps)) for result in results.values()]
            ratios = speedups(results, ours, [other])
            print_row(workload, [mode, *times], [spread(ratios)])
            if median(ratios) < target:
                missed.append(f"{workload} ({mode})")
    print(f"Below {target:.2f}: {', '.join(missed) or 'none'}")
    return not missed


def beside_busy(
    count: int, workloads: list[str], modes: list[str], turns: int, seconds: float
) -> bool:
    """By the mean of a turn, since a median would hide the steps that stall."""
    print(f"\nMicroseconds a step with busy processes: {count}")
    default = Entrant(sys.executable, "oarlock")
    pair = {"threads": default, "one thread": default._replace(threads=1)}
    with busy_processes(count):
        return compare(workloads, modes, pair, SHARE_OF_ONE_THREAD, turns, seconds, "mean")


def against(
    python: str, workloads: list[str], modes: list[str], turns: int, seconds: float
) -> bool:
    print(f"\nMicroseconds a step, beside the Oarlock of {python}")
    pair = {"this": Entrant(sys.executable, "oarlock"), "other": Entrant(python, "oarlock")}
    return compare(workloads, modes, pair, SHARE_OF_OTHER_BUILD, turns, seconds, "median")
