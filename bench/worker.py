"""Runs one workload in one framework: `worker.py MODULE WORKLOAD MODE DEVICE`.

It reports once it is ready, then answers each line of standard input: `median SECONDS`,
`mean SECONDS` or `steps COUNT`. Every report is one line of JSON.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

import numpy as np

from eager import Run
from models import MODELS
from workloads import WORKLOADS

ADAPTERS = {"oarlock": "paddle", "paddle": "paddle", "torch": "torch", "jax": "jax"}
# Steps are timed in batches of about this long, so that reading the clock costs nothing.
BATCH_SECONDS = 0.01


def seconds_per_step(run: Run, steps: int) -> float:
    start = time.perf_counter()
    run(steps)
    return (time.perf_counter() - start) / steps


def time_batches(run: Run, seconds: float) -> list[float]:
    # The warm-up also outlasts the spinning threads of whoever had the last turn.
    steps, deadline = 1, time.perf_counter() + seconds / 3
    while time.perf_counter() < deadline:
        steps = max(1, round(BATCH_SECONDS / seconds_per_step(run, steps)))
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        times.append(seconds_per_step(run, steps))
    return times


def median_step(run: Run, seconds: float) -> float:
    return statistics.median(time_batches(run, seconds))


def memory(module: ModuleType) -> dict:
    """In bytes. The peak that getrusage reports would include the parent's."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    fields = {"resident": "VmRSS", "peak": "VmHWM"}
    report = {name: 1024 * int(status[field].split()[0]) for name, field in fields.items()}
    if module.__name__ == "oarlock":
        report |= module.device.memory_stats()
    return report


def give_paddle_all_cores() -> None:
    """Unless told otherwise, Paddle computes on one thread."""
    threads = os.environ.setdefault("OMP_NUM_THREADS", str(len(os.sched_getaffinity(0))))
    os.environ.setdefault("FLAGS_paddle_num_threads", threads)


def open_reports() -> TextIO:
    """Standard output, for reports alone: frameworks print notices."""
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return reports


def choose_device(module: ModuleType, device: str) -> Callable[[], None]:
    """Returns what waits for its work."""
    if module.__name__ == "torch":
        module.set_default_device(device.replace("gpu", "cuda"))
        module.backends.cudnn.allow_tf32 = False  # Or the losses would not agree.
        return module.cuda.synchronize
    module.set_device(device)
    module.set_flags({"FLAGS_enable_api_kernel_fallback": False})
    return module.device.synchronize


def waiting(run: Run, wait: Callable[[], None]) -> Run:
    def run_and_wait(steps: int) -> Any:
        result = run(steps)
        wait()
        return result

    return run_and_wait


def serve(run: Run, module: ModuleType, reports: TextIO) -> None:
    for line in sys.stdin:
        command, amount = line.split()
        if command == "median":
            step = median_step(run, float(amount))
        elif command == "mean":
            step = statistics.fmean(time_batches(run, float(amount)))
        else:
            step = seconds_per_step(run, int(amount))
        print(json.dumps({"step": step} | memory(module)), file=reports)


def main(module_name: str, workload: str, mode: str, device: str) -> None:
    reports = open_reports()
    if module_name == "paddle":
        give_paddle_all_cores()
    start = time.perf_counter()
    module = importlib.import_module(module_name)
    imported = time.perf_counter() - start
    adapter = importlib.import_module("with_" + ADAPTERS[module_name])
    options = {} if mode == "eager" else {"mode": mode}
    wait = None if device == "cpu" else choose_device(module, device)
    rng = np.random.default_rng(0)
    if workload in MODELS:
        run = adapter.prepare_model(module, MODELS[workload], rng, **options)
    else:
        run = adapter.prepare(module, WORKLOADS[workload](rng), **options)
    if wait is not None:
        run = waiting(run, wait)
    if module_name == "oarlock":
        module.device.reset_peak_memory()
    try:
        first_steps = 3 * seconds_per_step(run, 3)
    except Exception as error:
        # The peers' compilers cannot run everything.
        if module_name == "oarlock" or mode == "eager":
            raise
        print(json.dumps({"failure": str(error).strip().partition("\n")[0][:80]}), file=reports)
        return
    ready = {"version": module.__version__, "import": imported, "first_steps": first_steps}
    ready["loss"] = float(run(3).sum())
    print(json.dumps(ready), file=reports)
    serve(run, module, reports)


if __name__ == "__main__":
    main(*sys.argv[1:])
