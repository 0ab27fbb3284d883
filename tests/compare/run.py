"""Runs the same cases on Paddle and on Oarlock, and holds the differences to known/*.toml.

Reading order: worker.py runs the cases of scenarios/, op_cases.py, names.py and doc_examples.py;
observations.py records and compares what they see; known_differences.py checks the result.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "python"))  # For the op table.

import differences  # noqa: E402
import doc_examples  # noqa: E402
import known_differences  # noqa: E402
import names  # noqa: E402
from worker import Plan, load, save  # noqa: E402

SOURCES = ("scenarios", "op_cases", "names", "examples")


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


def run_workers(folder, jobs):
    """Side by side. `jobs` gives each framework's interpreter and sources."""
    workers = {}
    for framework, (python, sources) in jobs.items():
        with open(f"{folder}/{framework}.log", "w") as log:
            command = [python, HERE / "worker.py", framework, folder, *sources]
            workers[framework] = subprocess.Popen(
                command, env=environment(), stdout=log, stderr=log
            )
    for framework in [name for name, worker in workers.items() if worker.wait()]:
        log = Path(folder, f"{framework}.log").read_text(errors="replace")
        sys.exit(f"{log[-4000:]}\nThe worker for {framework} failed.")


def observe(folder, paddle_python, plan):
    """Leaves the outcomes of both frameworks in `folder`."""
    save(folder, "plan", vars(plan))
    *common, examples = SOURCES
    run_workers(folder, {"paddle": (paddle_python, SOURCES), "oarlock": (sys.executable, common)})
    # Only Paddle's worker can read the examples.
    run_workers(folder, {"oarlock": (sys.executable, [examples])})


def faults(paddle, oarlock):
    """What no entry of the list can excuse."""
    for source, outcomes in oarlock.items():
        for name, outcome in outcomes.items():
            if outcome.failure and not outcome.failure.classes:
                yield f"{name}: Oarlock ended in a {outcome.failure}"
            elif outcome.failure and source not in ("op_cases", "examples"):
                yield f"{name}: on Oarlock, it must reach its end: {outcome.failure}"
        if source != "examples" and outcomes.keys() != paddle[source].keys():
            yield f"the workers found different {source}"


def all_pairs(plan, paddle, oarlock):
    """Of each source."""
    homes = {name: home for name, home in plan.names.items() if plan.includes("signature")}
    return {
        "scenarios": list(differences.of_scenarios(paddle["scenarios"], oarlock["scenarios"])),
        "op_cases": list(differences.of_ops(paddle["op_cases"], oarlock["op_cases"])),
        "names": list(names.pairs(homes, paddle["names"], oarlock["names"])),
        "examples": list(doc_examples.pairs(paddle["examples"], oarlock["examples"])),
    }


def listed():
    entries = known_differences.entries(known_differences.read())
    return {name: entry for entry in entries for name in entry.names}


def judge(folder, plan, show=False, update=False):
    """Prints what is wrong with the outcomes in `folder`, and returns whether all is well."""
    paddle, oarlock = (
        {source: load(folder, f"{framework}.{source}") for source in SOURCES}
        for framework in ("paddle", "oarlock")
    )
    if problems := list(faults(paddle, oarlock)):
        print(*problems, sep="\n")
        return False
    by_source = all_pairs(plan, paddle, oarlock)
    pairs = [pair for found in by_source.values() for pair in found]
    if show:
        print(*pairs, sep="\n")
    if update:
        known_differences.update(pairs, plan.includes)
    expected = {name: entry for name, entry in listed().items() if plan.includes(name)}
    own = {
        f"{name}:{label}"
        for outcomes in oarlock.values()
        for name, outcome in outcomes.items()
        for label in (*outcome.seen, "end")
    }
    problems = list(known_differences.problems(pairs, expected, own))
    for problem in problems:
        print(problem)
    for source, found in by_source.items():
        print(f"{source}: {len(found)} observations, {sum(bool(x.kind) for x in found)} differ")
    print(f"Problems: {len(problems)}" if pairs else "Nothing was compared.")
    return bool(pairs) and not problems


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paddle_python", help="an interpreter that has paddlepaddle")
    parser.add_argument(
        "subjects",
        nargs="*",
        default=["*"],
        help="run only these, such as 'sum*', 'hooks.*', 'signature' or 'example.sum#*'",
    )
    parser.add_argument("--show", action="store_true", help="print what both frameworks see")
    parser.add_argument("--update", action="store_true", help="rewrite known/generated.toml first")
    options = parser.parse_intermixed_args()
    unsafe = {name.partition(":")[0] for name, x in listed().items() if x.varies == "memory"}
    plan = Plan(options.subjects, names.public_names(), unsafe)
    with tempfile.TemporaryDirectory() as folder:
        observe(folder, options.paddle_python, plan)
        return 0 if judge(folder, plan, options.show, options.update) else 1


if __name__ == "__main__":
    sys.exit(main())
