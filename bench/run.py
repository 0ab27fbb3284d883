"""Times Oarlock beside PyTorch, Paddle and JAX, whichever are installed.

Every framework gets the same weights and data and its own process, and they take turns. Their
losses after six steps must agree. A full run takes about four minutes.
"""

import argparse
import json
import math
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from workloads import WORKLOADS

# Module names, with the packages that provide them.
PEERS = {"torch": "torch", "paddle": "paddlepaddle", "jax": "jax"}
EAGER_PEERS = ("torch", "paddle")
LOSS_TOLERANCE = 1e-3
MEGABYTE = 1 << 20


@dataclass
class Result:
    """Of one workload in one framework. `steps` holds each turn's median, in seconds."""

    ready: dict
    steps: list[float] = field(default_factory=list)
    peak: int = 0


class Worker:
    """A worker.py process, which ends with `stack`."""

    def __init__(self, stack: ExitStack, python: str, module: str, workload: str) -> None:
        self.name = f"{workload} in {module}"
        self.log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        command = [python, Path(__file__).with_name("worker.py"), module, workload]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        self.ready = self.report()

    def report(self) -> dict:
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            self.log.seek(0)
            sys.exit(f"{self.log.read()}\n{self.name} failed with status {status}")
        return json.loads(line)

    def ask(self, command: str) -> dict:
        print(command, file=self.process.stdin, flush=True)
        return self.report()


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


def check_losses(workload: str, losses: dict[str, float]) -> None:
    if not all(math.isclose(x, losses["oarlock"], rel_tol=LOSS_TOLERANCE) for x in losses.values()):
        sys.exit(f"{workload}: the losses after six steps disagree: {losses}")


def measure(workload: str, pythons: dict, turns: int, seconds: float) -> dict[str, Result]:
    with ExitStack() as stack:
        workers = {name: Worker(stack, python, name, workload) for name, python in pythons.items()}
        check_losses(workload, {name: worker.ready["loss"] for name, worker in workers.items()})
        results = {name: Result(worker.ready) for name, worker in workers.items()}
        for _ in range(turns):
            for name, worker in workers.items():
                report = worker.ask(f"time {seconds}")
                results[name].steps.append(report["step"])
                results[name].peak = report["peak"]
        return results


def speedup(results: dict[str, Result], peers: Iterable[str]) -> str:
    """Over the fastest of `peers`: the median and range of the turns' ratios."""
    rivals = [results[name].steps for name in peers if name in results]
    if not rivals:
        return "-"
    pairs = zip(min(rivals, key=median), results["oarlock"].steps, strict=True)
    ratios = [theirs / ours for theirs, ours in pairs]
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{3 if seconds < 1e-4 else 0}f}"


def print_row(label: object, cells: Iterable[str], wide: Iterable[str] = ()) -> None:
    columns = [f"{cell:>11}" for cell in cells] + [f"{cell:>22}" for cell in wide]
    print(f"{label:<9}" + "".join(columns), flush=True)


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} logical cores"


def compare(workloads: list[str], pythons: dict, turns: int, seconds: float) -> None:
    print(f"\nMicroseconds a step, and Oarlock's speed-up: median (range) of {turns} turns")
    print_row("", pythons, ["over best eager", "over jax.jit"])
    table = {}
    for workload in workloads:
        results = table[workload] = measure(workload, pythons, turns, seconds)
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
        worker = Worker(stack, sys.executable, "oarlock", workload)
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
        compare(workloads, find_interpreters(options.peers), options.turns, options.seconds)


if __name__ == "__main__":
    main()
