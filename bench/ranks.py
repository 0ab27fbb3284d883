"""Two one-thread ranks that average their gradients, beside two processes that do not."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from steps import spread
from turns import check_losses, microseconds, print_row

MODES = ("eager", "data_parallel")


def run_job(python: str, module: str, workload: str, seconds: float) -> dict:
    from oarlock.distributed._mpiexec import job

    worker = Path(__file__).with_name("ranks_worker.py")
    with tempfile.TemporaryDirectory() as folder:
        program = [python, str(worker), module, workload, str(seconds), folder]
        command, environment = job(2, program)
        environment |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{done.stderr}\n{workload} in {module} failed")
        reports = [json.loads(Path(folder, str(rank)).read_text()) for rank in range(2)]
    # A step of the pair takes as long as two of the steps that both get done.
    steps = {mode: 2 / sum(1 / report[mode] for report in reports) for mode in MODES}
    return steps | {"losses": reports[0]["losses"]}


def compare(workloads: list[str], pythons: dict[str, str], turns: int, seconds: float) -> None:
    if len(os.sched_getaffinity(0)) < 2 or "add" in workloads:
        sys.exit("This needs two cores, and workloads with weights.")
    print(f"\nMicroseconds a step, alone and as ranks: the median of {turns} turns")
    columns = [(module, mode) for module in pythons for mode in MODES]
    ratios = [f"{module} ranks / alone" for module in pythons]
    ratios += ["oarlock / torch ranks"] * ("torch" in pythons)
    print_row("", [module if mode == "eager" else "ranks" for module, mode in columns], ratios)
    for workload in workloads:
        runs = [
            {
                module: run_job(python, module, workload, seconds)
                for module, python in pythons.items()
            }
            for _ in range(turns)
        ]
        losses = {f"{module} {mode}": runs[0][module]["losses"][mode] for module, mode in columns}
        check_losses(workload, losses)
        times = [median(run[module][mode] for run in runs) for module, mode in columns]
        shares = [[run[m]["eager"] / run[m]["data_parallel"] for run in runs] for m in pythons]
        if "torch" in pythons:
            shares.append([run["torch"][MODES[1]] / run["oarlock"][MODES[1]] for run in runs])
        print_row(workload, map(microseconds, times), map(spread, shares))
