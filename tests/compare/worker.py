"""Runs the cases on one framework: `worker.py FRAMEWORK OUTPUT_FILE [PATTERN...]`."""

import importlib
import pickle
import sys
from pathlib import Path

from isolation import run_isolated
from patterns import matches


def is_chosen(name, patterns):
    """A pattern's label is ignored: only running the case would tell its labels."""
    parts = name.count(":") + 1
    return not patterns or any(matches(":".join(p.split(":")[:parts]), name) for p in patterns)


def main(framework, output, *patterns):
    # Cases say `import paddle`, whichever of the two they get.
    if framework == "oarlock":
        importlib.import_module("oarlock").install_as_paddle()
    paddle = importlib.import_module("paddle")
    paddle.disable_signal_handler()  # It takes seconds to print the stack of a crash.

    outcomes = {"scenarios": {}, "op_cases": {}, "names": {}}
    for source, found in outcomes.items():
        for batch in importlib.import_module(source).batches():
            if chosen := {name: case for name, case in batch.items() if is_chosen(name, patterns)}:
                found.update(run_isolated(chosen))
    Path(output).write_bytes(pickle.dumps((paddle.__version__, outcomes)))


if __name__ == "__main__":
    main(*sys.argv[1:])
