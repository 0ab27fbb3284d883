"""Worker processes that take turns at one workload, and tables of their results."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

LOSS_TOLERANCE = 1e-3
MEGABYTE = 1 << 20


class Entrant(NamedTuple):
    python: str
    module: str
    mode: str = "eager"
    device: str = "cpu"
    threads: int | None = None

    def start(self, stack: ExitStack, workload: str) -> "Worker":
        command = [self.python, "worker.py", self.module, workload, self.mode, self.device]
        variables = {"OMP_NUM_THREADS": str(self.threads)} if self.threads else {}
        return Worker(stack, f"{workload} in {self.module} ({self.mode})", command, **variables)


@dataclass
class Result:
    """Of one workload in one framework. `steps` holds each turn's time a step, in seconds."""

    ready: dict
    steps: list[float] = field(default_factory=list)
    peak: int = 0
    tensor_peak: int = 0


class Worker:
    """A process that answers lines with JSON, and ends with `stack`. Its script lies here."""

    def __init__(self, stack: ExitStack, name: str, command: list[str], **variables: str) -> None:
        python, script, *arguments = command
        self.name = name
        self.log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        command = [python, str(Path(__file__).with_name(script)), *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        process = subprocess.Popen(command, text=True, env=os.environ | variables, **pipes)
        self.process = stack.enter_context(process)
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


def check_losses(
    workload: str, losses: dict[str, float], tolerance: float = LOSS_TOLERANCE
) -> None:
    first = next(iter(losses.values()))
    if not all(math.isclose(x, first, rel_tol=tolerance) for x in losses.values()):
        sys.exit(f"{workload}: the losses after six steps disagree: {losses}")


def take_turns(
    workers: dict[str, Worker], turns: int, seconds: float, statistic: str = "median"
) -> dict[str, Result]:
    results = {name: Result(worker.ready) for name, worker in workers.items()}
    for _ in range(turns):
        for name, worker in workers.items():
            report = worker.ask(f"{statistic} {seconds}")
            results[name].steps.append(report["step"])
            results[name].peak = report["peak"]
            results[name].tensor_peak = report.get("peak_allocated_bytes", 0)
    return results


def measure(
    workload: str,
    entrants: dict[str, Entrant],
    turns: int,
    seconds: float,
    statistic: str = "median",
    tolerance: float = LOSS_TOLERANCE,
) -> dict[str, Result]:
    with ExitStack() as stack:
        workers = {name: entrant.start(stack, workload) for name, entrant in entrants.items()}
        for name in [name for name, worker in workers.items() if "failure" in worker.ready]:
            failed = workers.pop(name)
            print(f"{failed.name} fails: {failed.ready['failure']}")
        losses = {name: worker.ready["loss"] for name, worker in workers.items()}
        check_losses(workload, losses, tolerance)
        return take_turns(workers, turns, seconds, statistic)


def speedups(results: dict[str, Result], ours: str, others: Iterable[str]) -> list[float]:
    """Over the fastest of `others`, in each turn. None if either side did not run."""
    rivals = [results[name].steps for name in others if name in results]
    if not rivals or ours not in results:
        return []
    pairs = zip(min(rivals, key=median), results[ours].steps, strict=True)
    return [theirs / own for theirs, own in pairs]


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{3 if seconds < 1e-4 else 0}f}"


def print_row(label: object, cells: Iterable[str], wide: Iterable[str] = ()) -> None:
    columns = [f"{cell:>11}" for cell in cells] + [f"{cell:>24}" for cell in wide]
    print(f"{label:<9}" + "".join(columns), flush=True)
