"""Times Oarlock beside PyTorch, Paddle and JAX, whichever are installed.

Every framework gets the same weights and data and its own process, and they take turns. Their
losses after six steps must agree. A full run takes about ten minutes.
"""

import argparse
import math
import os
import platform
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import compiled
from turns import MEGABYTE, Entrant, Worker, measure, microseconds, print_row, speedup
from workloads import WORKLOADS

# Module names, with the packages that provide them.
PEERS = {"torch": "torch", "paddle": "paddlepaddle", "jax": "jax"}
EAGER_PEERS = ("torch", "paddle")


def find_interpreters(peers: list[str]) -> dict[str, str]:
    """The Python that runs each available framework. Says how to get the others."""
    found = {"oarlock": sys.executable}
    for module in peers:
        variable = f"OARLOCK_BENCH_{module.upper()}"
        python = os.environ.get(variable) or sys.executable
        probe = f"import importlib.util as u; raise SystemExit(not u.find_spec('{module}'))"
        try:
            installed = subprocess.run([python, "-c", probe], check=False).returncode == 0
        except OSError as error:
            sys.exit(f"{variable}: {error}")
        if installed:
            found[module] = python
        elif os.environ.get(variable):
            sys.exit(f"{variable}: {python} cannot import {module}")
        else:
            print(
                f"Leaving out {module}. Run `{python} -m pip install {PEERS[module]}`,"
                f" or set {variable} to a Python that has it."
            )
    return found


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} logical cores"


def compare(workloads: list[str], pythons: dict, turns: int, seconds: float) -> None:
    print(f"\nMicroseconds a step, and Oarlock's speed-up: median (range) of {turns} turns")
    print_row("", pythons, ["over best eager", "over jax.jit"])
    entrants = {name: Entrant(python, name) for name, python in pythons.items()}
    table = {}
    for workload in workloads:
        results = table[workload] = measure(workload, entrants, turns, seconds)
        times = [microseconds(median(result.steps)) for result in results.values()]
        print_row(workload, times, [speedup(results, EAGER_PEERS), speedup(results, ["jax"])])

    print("\nPeak resident memory, MB")
    for workload, results in table.items():
        print_row(workload, [f"{result.peak / MEGABYTE:.0f}" for result in results.values()])
    print("\nLoss after six steps")
    for workload, results in table.items():
        print_row(workload, [f"{result.ready['loss']:.5g}" for result in results.values()])
    print("\nImport beyond NumPy's, ms")
    imports = [median(row[name].ready["import"] for row in table.values()) for name in pythons]
    print_row("import", [f"{1000 * duration:.0f}" for duration in imports])

    versions = [f"{name} {result.ready['version']}" for name, result in table[workloads[0]].items()]
    print(f"\n{processor()}\nPython {platform.python_version()}, {', '.join(versions)}")


def soak(workload: str, steps: int) -> None:
    print(f"\n{workload}: memory in MB, and the buffers that the allocator took from the system")
    print_row("steps", ["resident", "allocated", "cached", "buffers", "us a step"])
    stretch = math.ceil(steps / 10)
    with ExitStack() as stack:
        worker = Worker(stack, Entrant(sys.executable, "oarlock"), workload)
        for done in range(0, steps, stretch):
            count = min(stretch, steps - done)
            report = worker.ask(f"steps {count}")
            sizes = [report[key] for key in ("resident", "allocated_bytes", "cached_bytes")]
            cells = [f"{size / MEGABYTE:.2f}" for size in sizes]
            cells += [str(report["system_allocations"]), microseconds(report["step"])]
            print_row(done + count, cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; default: all")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--turns", type=int, default=5, help="for each framework (default 5)")
    parser.add_argument("--seconds", type=float, default=0.75, help="in a turn (default 0.75)")
    parser.add_argument("--only", choices=["eager", "compiled"], help="default: both")
    parser.add_argument("--soak", action="store_true", help="follow Oarlock's memory instead")
    parser.add_argument("--steps", type=int, default=10_000, help="of a soak (default 10000)")
    parser.add_argument("--engine", action="store_true", help="check how backward scales instead")
    options = parser.parse_args()
    if unknown := [name for name in options.workloads if name not in WORKLOADS]:
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(WORKLOADS)}")
    if min(options.turns, options.seconds, options.steps) <= 0:
        parser.error("--turns, --seconds and --steps must be positive")

    if options.engine:
        if vars(options) != vars(parser.parse_args(["--engine"])):
            parser.error("--engine takes no other argument")
        print(processor(), flush=True)
        os.execv(sys.executable, [sys.executable, Path(__file__).with_name("engine.py")])

    workloads = options.workloads or list(WORKLOADS)
    if options.soak:
        for workload in workloads:
            soak(workload, options.steps)
    else:
        pythons = find_interpreters(options.peers)
        if options.only != "compiled":
            compare(workloads, pythons, options.turns, options.seconds)
        if options.only != "eager":
            compiled.compare(workloads, pythons, options.turns, options.seconds)


if __name__ == "__main__":
    main()
