"""Single calls beside PyTorch's: a sweep over the op table, and the everyday small ones."""

import importlib
import json
import math
import re
import time
from contextlib import ExitStack
from statistics import geometric_mean

from turns import Worker, microseconds

# The modules that hold cases, with the most that a call may take as a multiple of PyTorch's time.
LIMITS = {"op_cases": 1.5, "small_cases": 1 / 3}
PASSES = ("forward", "backward")
CASES_IN_A_TURN = 100
SPIN_SECONDS = 0.25  # Until the threads of the other process have gone to sleep.

# By label and pass: the quickest time so far of each worker.
Times = dict[tuple[str, str], list[float]]


def time_cases(
    workers: list[Worker], module: str, labels: list[str], seconds: float, times: Times
) -> None:
    cases = {case.label: case for case in importlib.import_module(module).all_cases()}
    for start in range(0, len(labels), CASES_IN_A_TURN):
        request = json.dumps([module, labels[start : start + CASES_IN_A_TURN], seconds])
        answers = []
        for worker in workers:
            time.sleep(SPIN_SECONDS)
            answers.append(worker.ask(request))
        for label in answers[0]:
            ours, theirs = (answer[label] for answer in answers)
            prints = ours["fingerprint"], theirs["fingerprint"]
            if cases[label].is_repeatable and not math.isclose(*prints, rel_tol=1e-2):
                raise SystemExit(f"{label}: the results disagree, {prints[0]} and {prints[1]}")
            for name in (name for name in PASSES if name in ours and name in theirs):
                before = times.get((label, name), [math.inf, math.inf])
                times[label, name] = [min(before[0], ours[name]), min(before[1], theirs[name])]


def compare(module: str, pythons: dict[str, str], pattern: str, shown: int) -> bool:
    """Prints the `shown` worst calls among those that match. True if all keep the limit."""
    limit, times = LIMITS[module], Times()
    cases = importlib.import_module(module).all_cases()
    labels = [case.label for case in cases if re.search(pattern, case.label)]
    if not labels:
        raise SystemExit(f"no case matches {pattern!r}")

    def ratio(key: tuple[str, str]) -> float:
        return times[key][0] / times[key][1]

    with ExitStack() as stack:
        workers = [
            Worker(stack, f"the sweep in {name}", [pythons[name], "sweep_worker.py", name])
            for name in ("oarlock", "torch")
        ]
        # A miss may be noise, so it is timed again and for longer, on both sides.
        for seconds in (0.2 if module == "small_cases" else 0.005, 0.03, 0.1):
            time_cases(workers, module, labels, seconds, times)
            labels = list(dict.fromkeys(key[0] for key in times if ratio(key) > limit))

    print(f"\n{'Oarlock us':>12}{'PyTorch us':>12}{'ratio':>8}")
    for key in sorted(times, key=ratio, reverse=True)[:shown]:
        ours, theirs = map(microseconds, times[key])
        print(f"{ours:>12}{theirs:>12}{ratio(key):>8.2f}  {key[1]:<9}{key[0]}")
    misses = sum(ratio(key) > limit for key in times)
    mean = geometric_mean(map(ratio, times))
    print(f"{len(times)} calls; geometric mean {mean:.2f}; {misses} over the limit of {limit:.2f}")
    return misses == 0
