"""Times Oarlock beside PyTorch, Paddle and JAX, whichever are installed.

Every framework gets the same weights and data and its own process, and they take turns. Their
losses after six steps must agree. A full run takes about ten minutes.
"""

import argparse
import importlib
import math
import os
import platform
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import accelerator
import forward
import libraries
import loading
import numerics
import pairs
import ranks
import steps
import sweep
from models import DEPLOYED, TRAINED
from turns import MEGABYTE, Entrant, microseconds, print_row
from workloads import WORKLOADS

# Module names, with the packages that provide them.
PEERS = {"torch": "torch", "paddle": "paddlepaddle", "jax": "jax"}
RUNTIMES = {"openvino": "--no-deps openvino", "onnxruntime": "onnxruntime"}
OPTIONS_OF = {
    "models": ["workloads", "turns", "seconds"],
    "autocast": ["workloads", "turns", "seconds"],
    "forward": ["workloads", "turns", "seconds", "size"],
    "deepxde": ["turns"],
    "numerics": ["workloads", "turns", "seconds"],
    "device": ["workloads", "turns", "seconds"],
    "ranks": ["workloads", "turns", "seconds"],
    "busy": ["workloads", "turns", "seconds", "only"],
    "against": ["workloads", "turns", "seconds", "only"],
    "sweep": ["shown", "loaded"],
    "small": ["shown"],
    "loading": [],
    "transforms": [],
    "scaling": [],
    "engine": [],
    "tools": [],
    "static_calls": [],
}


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
                f"Leaving out {module}. Run `{python} -m pip install {(PEERS | RUNTIMES)[module]}`,"
                f" or set {variable} to a Python that has it."
            )
    return found


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} logical cores"


def soak(workload: str, total: int) -> None:
    print(f"\n{workload}: memory in MB, and the buffers that the allocator took from the system")
    print_row("steps", ["resident", "allocated", "cached", "buffers", "us a step"])
    stretch = math.ceil(total / 10)
    with ExitStack() as stack:
        worker = Entrant(sys.executable, "oarlock").start(stack, workload)
        for done in range(0, total, stretch):
            count = min(stretch, total - done)
            report = worker.ask(f"steps {count}")
            sizes = [report[key] for key in ("resident", "allocated_bytes", "cached_bytes")]
            cells = [f"{size / MEGABYTE:.2f}" for size in sizes]
            cells += [str(report["system_allocations"]), microseconds(report["step"])]
            print_row(done + count, cells)


def choices_for(options: argparse.Namespace) -> list[str]:
    if options.numerics:
        return list(numerics.PROBLEMS)
    if options.forward:
        return DEPLOYED
    return TRAINED if options.models or options.autocast else list(WORKLOADS)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}, or models; default: all")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--turns", type=int, default=5, help="for each framework (default 5)")
    add("--seconds", type=float, default=0.75, help="in a turn (default 0.75)")
    add("--only", choices=["eager", "compiled"], help="eager, or with every mode (the default)")
    add("--chart", metavar="FILE", help="also draw the times")
    add("--steps", type=int, default=10_000, help="of a soak (default 10000)")
    add("--shown", type=int, default=30, help="the worst calls of a sweep (default 30)")
    add("--loaded", action="store_true", help="sweep through saved and loaded programs")
    add("--size", type=int, default=0, help="of a sample, for --forward (default: the model's own)")
    add = (
        parser.add_argument_group("instead of the workloads")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--models", action="store_true", help=f"train {', '.join(TRAINED)}, beside PyTorch")
    add("--autocast", action="store_true", help="the same in bfloat16")
    add("--forward", action="store_true", help=f"{', '.join(DEPLOYED)}, beside inference runtimes")
    add("--deepxde", action="store_true", help="that library, beside PyTorch and Paddle")
    add("--numerics", action="store_true", help="transforms, solves and FFTs, beside JAX, PyTorch")
    add("--device", metavar="NAME", help="the workloads on an accelerator, such as gpu:0")
    add("--ranks", action="store_true", help="cnn and gpt on two ranks, beside PyTorch")
    add("--busy", type=int, nargs="+", metavar="N", help="threads beside N busy processes")
    add("--against", metavar="PYTHON", help="the workloads beside that interpreter's Oarlock")
    add("--sweep", nargs="?", const="", metavar="PATTERN", help="single ops, beside PyTorch")
    add("--small", action="store_true", help="everyday calls on small tensors, beside PyTorch")
    add("--loading", action="store_true", help="DataLoader, save and load, beside PyTorch")
    add("--transforms", action="store_true", help="those of images, beside torchvision")
    add("--soak", action="store_true", help="follow Oarlock's memory")
    add("--scaling", action="store_true", help="threads, batches, floors and fusion")
    add("--engine", action="store_true", help="how backward scales")
    add("--tools", action="store_true", help="the cost of the debugging tools")
    add("--static-calls", action="store_true", help="to_static where recording cannot pay")
    options = parser.parse_args()
    known = choices_for(options)
    if unknown := [name for name in options.workloads if name not in known]:
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(known)}")
    if options.loaded and options.sweep is None:
        parser.error("--loaded needs --sweep")
    if options.size < 0:
        parser.error("--size must be positive")
    if min(options.turns, options.seconds, options.steps, options.shown, *options.busy or []) <= 0:
        parser.error("--turns, --seconds, --steps, --shown and --busy must be positive")
    if options.against is not None and not shutil.which(options.against):
        parser.error(f"--against: {options.against!r} is no program")
    given = {name for name, value in vars(options).items() if value != parser.get_default(name)}
    given -= set() if options.workloads else {"workloads"}
    for part, taken in OPTIONS_OF.items():
        if part in given and (others := given - {part, *taken}):
            parser.error(f"--{part} does not take {', '.join(sorted(others))}")
    return options


def with_torch() -> dict[str, str]:
    pythons = find_interpreters(["torch"])
    if "torch" not in pythons:
        sys.exit("This comparison needs PyTorch.")
    return pythons


def main() -> None:
    options = parse_options()
    workloads = options.workloads or choices_for(options)
    print(f"{processor()}, Python {platform.python_version()}", flush=True)
    scripts = "engine", "scaling", "static_calls", "tools"
    if own := [name for name in scripts if getattr(options, name)]:
        script = Path(__file__).with_name(f"{own[0]}.py")
        os.execv(sys.executable, [sys.executable, script])
    elif options.loading:
        loading.compare(with_torch())
    elif options.transforms:
        loading.compare(with_torch(), str(Path(__file__).with_name("transforms.py")))
    elif options.deepxde:
        libraries.compare(find_interpreters(["paddle", "torch"]), options.turns)
    elif options.numerics:
        pythons = find_interpreters(["torch", "jax"])
        numerics.compare(workloads, pythons, options.turns, options.seconds)
    elif options.device:
        pythons = find_interpreters(["torch"] if options.device.startswith("gpu") else [])
        accelerator.compare(workloads, pythons, options.device, options.turns, options.seconds)
    elif options.ranks:
        chosen = options.workloads or ["cnn", "gpt"]
        ranks.compare(chosen, find_interpreters(["torch"]), options.turns, options.seconds)
    elif options.busy or options.against:
        modes = ["eager"] if options.only == "eager" else ["eager", "default", "full_graph"]
        runs = workloads, modes, options.turns, options.seconds
        if options.against:
            sys.exit(not pairs.against(options.against, *runs))
        reached = [pairs.beside_busy(count, *runs) for count in options.busy]
        sys.exit(not all(reached))
    elif options.soak:
        for workload in workloads:
            soak(workload, options.steps)
    elif options.small or options.sweep is not None:
        cases = "small_cases" if options.small else "op_cases"
        sys.exit(
            not sweep.compare(
                cases, with_torch(), options.sweep or "", options.shown, options.loaded
            )
        )
    elif options.models:
        entrants = steps.entrants_of(with_torch(), only_eager=False)
        del entrants["t.compile"]
        steps.compare(workloads, entrants, options.turns, options.seconds)
    elif options.autocast:
        steps.compare_autocast(workloads, with_torch(), options.turns, options.seconds)
    elif options.forward:
        pythons = with_torch() | find_interpreters(list(RUNTIMES))
        forward.compare(workloads, options.size, pythons, options.turns, options.seconds)
    else:
        entrants = steps.entrants_of(find_interpreters(options.peers), options.only == "eager")
        table = steps.compare(workloads, entrants, options.turns, options.seconds)
        if options.chart:
            importlib.import_module("chart").draw(table, options.chart)


if __name__ == "__main__":
    main()
