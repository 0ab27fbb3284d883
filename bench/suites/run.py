"""Runs jobs from Paddle's model suites on Oarlock and on Paddle, and prints their times.

A job's first result must agree to 1e-4, and those after one and two updates to 2e-2: rounding grows
quickly in a deep net with batch norm. Its time is that of the fastest later step. Paddle is often
faster on one thread than on all cores, so it runs both ways and the better counts.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TOLERANCES = (1e-4, 2e-2, 2e-2)
# The suites would look for updates and models, and fill the home folder.
OFFLINE = {"HF_HUB_OFFLINE": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}


def ask(python: str, framework: str, cores: int, *arguments: str) -> Any:
    """What jobs.py prints last."""
    runner = ["-m", "oarlock", "run"] if framework == "Oarlock" else []
    with tempfile.TemporaryDirectory() as home:
        own = {"HOME": home, "PYTHONPATH": str(HERE.parents[1] / "python")}
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(cores))
        done = subprocess.run(
            [python, *runner, HERE / "jobs.py", *arguments],
            env=os.environ | threads | OFFLINE | own,
            cwd=home,
            capture_output=True,
            text=True,
        )
    if done.returncode != 0:
        sys.exit(f"{done.stderr[-3000:]}\n{' '.join(arguments[:1])} failed on {framework}.")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=os.path.abspath, help="one that has Paddle and the suites")
    parser.add_argument("jobs", nargs="*", help="the starts of their names, such as 'nlp'")
    parser.add_argument("--steps", type=int, default=6, choices=range(3, 101), metavar="N")
    options = parser.parse_intermixed_args()
    cores = len(os.sched_getaffinity(0))
    known = ask(options.python, "Oarlock", cores)
    jobs = [job for job in known if job.startswith(tuple(options.jobs) or "")]
    if not jobs:
        parser.error(f"the jobs are {', '.join(known)}")
    print(f"{'Job':<20}{'Oarlock':>11}{'Paddle':>11}{'Speed':>8}  First results")
    disagreements = 0
    for job in jobs:
        ways = [("Oarlock", cores), ("Paddle", cores), ("Paddle", 1)]
        sides = [ask(options.python, *way, job, str(options.steps)) for way in ways]
        ours, *others = (1000 * min(side["seconds"][1:]) for side in sides)
        theirs = min(others)
        pairs = list(zip(*(side["results"] for side in sides[:2]), TOLERANCES, strict=False))
        agrees = all(math.isclose(a, b, rel_tol=tolerance) for a, b, tolerance in pairs)
        shown = f"{pairs[0][0]:.7g} {pairs[0][1]:.7g}" if agrees else f"DIFFER: {pairs}"
        print(f"{job:<20}{ours:8.1f} ms{theirs:8.1f} ms{theirs / ours:7.2f}x  {shown}", flush=True)
        disagreements += not agrees
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
