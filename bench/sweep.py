"""Single calls beside PyTorch's: a sweep over the op table, and the everyday small ones."""

import importlib
import math
import pickle
import re
import time
from contextlib import ExitStack
from statistics import geometric_mean

from cases import Case
from turns import Worker, microseconds

# The modules that hold cases, with the most that a call may take as a multiple of PyTorch's time.
LIMITS = {"op_cases": 1.5, "small_cases": 1 / 3}
PASSES = ("forward", "backward")
CASES_IN_A_TURN = 100
SPIN_SECONDS = 0.25  # Until the threads of the other process have gone to sleep.

# By label and pass: the quickest time so far of each worker. PyTorch's is infinite if it has none.
Times = dict[tuple[str, str], list[float]]


def time_cases(workers: list[Worker], cases: list[Case], seconds: float, times: Times) -> None:
    for start in range(0, len(cases), CASES_IN_A_TURN):
        turn, answers = cases[start : start + CASES_IN_A_TURN], []
        for worker in workers:
            time.sleep(SPIN_SECONDS)
            answers.append(worker.ask(pickle.dumps((turn, seconds)).hex()))
        for case, ours, theirs in zip(turn, *answers, strict=True):
            if "skipped" in ours:
                print(f"skipped {case.label}: {ours['skipped'].splitlines()[0]}")
                continue
            prints = ours["fingerprint"], theirs.get("fingerprint", math.nan)
            if theirs and case.is_repeatable and not math.isclose(*prints, rel_tol=1e-2):
                if not case.row:
                    raise SystemExit(
                        f"{case.label}: the results disagree, {prints[0]} and {prints[1]}"
                    )
                theirs = {}  # Nobody wrote that PyTorch's function of this name is the same one.
            for name in (name for name in PASSES if name in ours):
                before = times.get((case.label, name), [math.inf, math.inf])
                now = ours[name], theirs.get(name, math.inf)
                times[case.label, name] = [*map(min, before, now)]


def compare(module: str, pythons: dict[str, str], pattern: str, shown: int, loaded: bool) -> bool:
    """Prints the `shown` worst calls among those that match. True if all keep the limit."""
    limit, times = LIMITS[module], Times()
    cases = importlib.import_module(module).all_cases()
    cases = [case for case in cases if re.search(pattern, case.label)]
    if not cases:
        raise SystemExit(f"no case matches {pattern!r}")

    def ratio(key: tuple[str, str]) -> float:
        return times[key][0] / times[key][1]

    with ExitStack() as stack:
        workers = [
            Worker(
                stack,
                f"the sweep in {name}",
                [pythons[name], "sweep_worker.py", name, "loaded" * loaded],
            )
            for name in ("oarlock", "torch")
        ]
        # A miss may be noise, so it is timed again and for longer, on both sides.
        for seconds in (0.2 if module == "small_cases" else 0.005, 0.03, 0.1):
            time_cases(workers, cases, seconds, times)
            missed = {key[0] for key in times if ratio(key) > limit}
            cases = [case for case in cases if case.label in missed]

    compared = sorted(filter(ratio, times), key=ratio, reverse=True)
    alone = sorted((key for key in times if not ratio(key)), key=times.get, reverse=True)
    print(f"\n{'Oarlock us':>12}{'PyTorch us':>12}{'ratio':>8}")
    for key in compared[:shown]:
        ours, theirs = map(microseconds, times[key])
        print(f"{ours:>12}{theirs:>12}{ratio(key):>8.2f}  {key[1]:<9}{key[0]}")
    for key in alone[:shown]:
        print(f"{microseconds(times[key][0]):>12}{'-':>12}{'-':>8}  {key[1]:<9}{key[0]}")
    misses = sum(ratio(key) > limit for key in compared)
    if compared:
        mean = geometric_mean(map(ratio, compared))
        verdict = f"{misses} over the limit of {limit:.2f}"
        print(f"{len(compared)} calls; geometric mean {mean:.2f}; {verdict}")
    if alone:
        print(f"{len(alone)} calls have no counterpart in PyTorch; op_cases.py can spell one")
    return misses == 0
