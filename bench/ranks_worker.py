"""One of two ranks: `ranks_worker.py MODULE WORKLOAD SECONDS FOLDER`.

Both ranks train alone and together in short turns, so that they meet the same noise. They have
the same data, so the losses of both ways must agree.
"""

import importlib
import json
import os
import sys
from pathlib import Path
from statistics import mean

import numpy as np

from worker import ADAPTERS, seconds_per_step
from workloads import WORKLOADS

TURNS = 6
# Both ranks must take equally many steps, so they cannot go by their clocks.
STEPS_A_SECOND = 60


def main(module_name: str, workload: str, seconds: str, folder: str) -> None:
    module = importlib.import_module(module_name)
    rank = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ["PMI_RANK"])
    if module_name == "torch":
        module.distributed.init_process_group("gloo", f"file://{folder}/store", None, 2, rank)
    adapter = importlib.import_module("with_" + ADAPTERS[module_name])
    runs = {
        mode: adapter.prepare(module, WORKLOADS[workload](np.random.default_rng(0)), mode)
        for mode in ("eager", "data_parallel")
    }
    losses = {mode: float(run(6)) for mode, run in runs.items()}
    times: dict[str, list[float]] = {mode: [] for mode in runs}
    steps = max(round(float(seconds) * STEPS_A_SECOND / TURNS), 1)
    for _ in range(TURNS):
        for mode, run in runs.items():
            run(1)
            module.distributed.barrier()
            times[mode].append(seconds_per_step(run, steps))
    report = {mode: mean(own) for mode, own in times.items()} | {"losses": losses}
    Path(folder, str(rank)).write_text(json.dumps(report))
    module.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
