"""Runs cases on one framework: `worker.py FRAMEWORK FOLDER SOURCE...`.

It reads the `Plan` in FOLDER, and leaves there a file of outcomes for each source of cases.
"""

import importlib
import pickle
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import doc_examples
import names
from isolation import run_isolated

PADDLE_VERSION = "3.3.1"


@dataclass
class Plan:
    subjects: list  # Shell patterns for the part of a case's name before the first colon
    names: dict  # From names.public_names
    unsafe: set  # The subjects in which Paddle corrupts memory

    def includes(self, name):
        return any(fnmatchcase(name.partition(":")[0], pattern) for pattern in self.subjects)


def save(folder, name, value):
    Path(folder, name).write_bytes(pickle.dumps(value))


def load(folder, name):
    return pickle.loads(Path(folder, name).read_bytes())


def batches(framework, folder, source, plan):
    if source == "names":
        return names.batches(plan.names)
    if source == "examples":
        if framework == "paddle":
            save(folder, "example_sources", doc_examples.collect(plan.names))
        return doc_examples.batches(framework, load(folder, "example_sources"))
    return importlib.import_module(source).batches()


def main(framework, folder, *sources):
    # Cases say `import paddle`, whichever of the two they get.
    if framework == "oarlock":
        importlib.import_module("oarlock").install_as_paddle()
    paddle = importlib.import_module("paddle")
    if paddle.__version__ != PADDLE_VERSION:
        sys.exit(f"{sys.executable} has Paddle {paddle.__version__}, not {PADDLE_VERSION}.")
    paddle.disable_signal_handler()  # It takes seconds to print the stack of a crash.

    plan = Plan(**load(folder, "plan"))
    for source in sources:
        outcomes = {}
        for batch in batches(framework, folder, source, plan):
            chosen = {name: case for name, case in batch.items() if plan.includes(name)}
            if any(name.partition(":")[0] in plan.unsafe for name in chosen):
                for name, case in chosen.items():
                    outcomes |= run_isolated({name: case})
            elif chosen:
                outcomes |= run_isolated(chosen)
        save(folder, f"{framework}.{source}", outcomes)


if __name__ == "__main__":
    main(*sys.argv[1:])
