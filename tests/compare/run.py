"""Runs the scenarios and the op table on Paddle and on Oarlock, and checks docs/paddle.md.

It fails on a difference that the page does not list, and on a listed one that does not occur.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "python"))  # For op_table.

from differences import listed_in, mismatches, pairs  # noqa: E402
from patterns import expand  # noqa: E402

PAGE = HERE.parents[1] / "docs" / "paddle.md"
PADDLE_VERSION = "3.3.1"


def environment():
    """Default flags, one thread, and the same bytes in all memory that nobody has written."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FLAGS_")}
    return inherited | {
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(HERE.parent / "python"), os.getenv("PYTHONPATH")])
        ),
        "PYTHONHASHSEED": "0",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "FLAGS_use_system_allocator": "1",
        "GLIBC_TUNABLES": "glibc.malloc.perturb=170:glibc.malloc.tcache_count=0",
    }


def run_workers(interpreters, patterns):
    """What each framework's worker found. They run side by side."""
    with tempfile.TemporaryDirectory() as folder:
        workers = {}
        for framework, python in interpreters.items():
            with open(f"{folder}/{framework}.log", "w") as log:
                command = [python, HERE / "worker.py", framework, f"{folder}/{framework}"]
                workers[framework] = subprocess.Popen(
                    command + patterns, env=environment(), stdout=log, stderr=log
                )
        for framework in [name for name, worker in workers.items() if worker.wait()]:
            log = Path(folder, f"{framework}.log").read_text(errors="replace")
            sys.exit(f"{log[-4000:]}\nThe worker for {framework} failed.")
        return [pickle.loads(Path(folder, framework).read_bytes()) for framework in workers]


def faults(paddle, oarlock):
    """What no line of the page can excuse."""
    for source, outcomes in oarlock.items():
        for name, outcome in outcomes.items():
            if outcome.failure and not outcome.failure.classes:
                yield f"{name}: Oarlock ended in a {outcome.failure}"
            elif source == "scenarios" and outcome.failure:
                yield f"{name}: on Oarlock, a scenario must reach its end: {outcome.failure}"
        if outcomes.keys() != paddle[source].keys():
            yield f"the workers found different {source}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paddle_python", help="an interpreter that has paddlepaddle")
    parser.add_argument(
        "--show",
        nargs="+",
        default=[],
        metavar="CASE",
        help="instead of checking, print what both see in these cases, such as 'hooks.*'",
    )
    options = parser.parse_args()
    listed = listed_in(PAGE.read_text())
    shown = [each for pattern in options.show for each in expand(pattern)]
    interpreters = {"paddle": options.paddle_python, "oarlock": sys.executable}
    (version, paddle), (_, oarlock) = run_workers(interpreters, shown)
    if version != PADDLE_VERSION:
        sys.exit(f"{options.paddle_python} has Paddle {version}, not {PADDLE_VERSION}.")

    problems = list(faults(paddle, oarlock))
    compared = [
        pair
        for source, outcomes in oarlock.items()
        for name, outcome in outcomes.items()
        for pair in pairs(name, paddle[source][name], outcome)
    ]
    differences = [pair for pair in compared if pair.kind]
    if shown:
        print(*compared, sep="\n")
    else:
        unlisted, stale = mismatches(differences, listed)
        problems += [f"Not listed: {pair}" for pair in unlisted]
        problems += [f"Listed, but not seen: {each.pattern} ({each.kind.value})" for each in stale]
    for problem in problems:
        print(problem)
    print(
        f"{len(oarlock['scenarios'])} scenarios, {len(oarlock['names'])} names and "
        f"{len(oarlock['op_cases'])} calls of ops gave "
        f"{len(compared)} observations: {len(compared) - len(differences)} agree, and "
        f"{len(differences)} differ. Problems: {len(problems)}."
    )
    return 1 if problems or not compared else 0


if __name__ == "__main__":
    sys.exit(main())
