"""Times DeepXDE, unchanged, on Oarlock and on its own backends."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from turns import print_row

SCRIPT = str(Path(__file__).with_name("deepxde_problems.py"))
BACKENDS = {"oarlock": "paddle", "paddle": "paddle", "torch": "pytorch"}


def solve(module: str, python: str, *arguments: object) -> dict[str, float]:
    """What the script reports. If it fails, so does this program."""
    runner = ["-m", "oarlock", "run"] if module == "oarlock" else []
    command = [python, *runner, SCRIPT, *map(str, arguments)]
    environment = os.environ | {"DDE_BACKEND": BACKENDS[module], "MPLBACKEND": "agg"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr}\nDeepXDE failed on {module}. It must be installed for {python}.")
    return json.loads(done.stdout.splitlines()[-1])


def compare(pythons: dict[str, str], turns: int) -> None:
    for problem in ("poisson", "beam"):
        runs: dict[str, list[dict[str, float]]] = {module: [] for module in pythons}
        for _ in range(turns):
            for module, python in pythons.items():
                runs[module].append(solve(module, python, problem))
        print(f"\n{problem}: median seconds of training")
        print_row("", ["Adam", "L-BFGS", "its steps", "L2 error", "/ oarlock"])
        totals = {name: median(r["adam"] + r["lbfgs"] for r in rs) for name, rs in runs.items()}
        for module, reports in runs.items():
            middle = {key: median(report[key] for report in reports) for key in reports[0]}
            cells = "{adam:.2f} {lbfgs:.2f} {lbfgs_steps:.0f} {error:.1e}".format(**middle).split()
            print_row(module, [*cells, f"{totals[module] / totals['oarlock']:.1f}"])
