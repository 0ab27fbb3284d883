"""One sample forward, beside PyTorch and the runtimes that are made for it."""

import sys
import tempfile
from contextlib import ExitStack
from statistics import median

import numpy as np

from steps import spread
from turns import Result, Worker, microseconds, print_row, speedups, take_turns

# Each column's framework and mode. PyTorch comes first, since it exports the model.
COLUMNS = {
    "torch": ("torch", "eager"),
    "openvino": ("openvino", "eager"),
    "ort": ("onnxruntime", "eager"),
    "eager": ("oarlock", "eager"),
    "full_graph": ("oarlock", "full_graph"),
    "jit.load": ("oarlock", "loaded"),
    "predictor": ("oarlock", "predictor"),
    "bfloat16": ("oarlock", "bfloat16"),
}
OURS = [name for name, (module, _) in COLUMNS.items() if module == "oarlock"]
# Of the largest output. The last column is eager, and has eight bits of precision.
TOLERANCE, BFLOAT16_TOLERANCE = 1e-3, 0.1


def measure(
    model: str, size: int, pythons: dict[str, str], turns: int, seconds: float
) -> dict[str, Result]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        workers = {}
        for name, (module, mode) in COLUMNS.items():
            if module in pythons:
                command = [pythons[module], "forward_worker.py", module, model, mode, str(size)]
                workers[name] = Worker(stack, f"{model} in {name}", [*command, folder])
        expected = np.array(workers["torch"].ready["sample"])
        for name, worker in workers.items():
            error = np.abs(worker.ready["sample"] - expected).max() / np.abs(expected).max()
            if not error <= (BFLOAT16_TOLERANCE if name == "bfloat16" else TOLERANCE):
                sys.exit(f"{worker.name} differs from PyTorch by {error:.1e} of the largest output")
        return take_turns(workers, turns, seconds)


def compare(
    models: list[str], size: int, pythons: dict[str, str], turns: int, seconds: float
) -> None:
    names = [name for name, (module, _) in COLUMNS.items() if module in pythons]
    print(f"\nMicroseconds a sample: the median of {turns} turns")
    print_row("", names)
    table = {}
    for model in models:
        results = table[model] = measure(model, size, pythons, turns, seconds)
        print_row(model, [microseconds(median(results[name].steps)) for name in names])
    print("\nSpeed-ups over the fastest peer: median (range)")
    print_row("", [], OURS)
    peers = [name for name in names if name not in OURS]
    for model, results in table.items():
        print_row(model, [], [spread(speedups(results, name, peers)) for name in OURS])
    versions = {COLUMNS[name][0]: results[name].ready["version"] for name in names}
    print("\n" + ", ".join(f"{module} {version}" for module, version in versions.items()))
