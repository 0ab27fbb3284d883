"""Runs the examples in the docstrings of the installed Paddle, on Paddle and on Oarlock.

They are read at run time, for the names of names.txt. An example matches if all that it prints,
evaluates or leaves in a variable agrees. What is random on Paddle is compared by shape and dtype.
"""

import argparse
import ast
import doctest
import functools
import importlib
import os
import pickle
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))  # For op_table.

from isolation import run_isolated
from observations import Values, agree, snapshot
from run import environment

LEAST_SHARE = 0.95
SEEDS = (1, 2, 3)
# What needs a GPU, a download, the static graph or several processes; and what Paddle skips.
LEFT_OUT = re.compile(
    r"doctest: \+(SKIP|REQUIRES)|enable_static|paddle\.static|static\.Program|Executor|['\"]gpu"
    r"|CUDAPlace|\.cuda\(|download|pretrained=True|https?://|vision\.datasets|\bMNIST\b|text\.datasets"
    r"|paddle\.distributed|\bdist\.|fleet"
)


def examples_of(member):
    text = member.__doc__ if isinstance(getattr(member, "__doc__", None), str) else ""
    for block in re.split(r"\.\. code-block::.*", text):
        try:
            source = "".join(x.source for x in doctest.DocTestParser().get_examples(block))
        except ValueError:  # Its indentation or its directives are not doctest's.
            source = "".join(re.findall(r"^\s*(?:>>>|\.\.\.) ?(.*\n)", block, re.MULTILINE))
        if "paddle" in source:
            yield source


def collect():
    """Each distinct example, by the first name that has it."""
    names = importlib.import_module("names")
    found = {}
    for name in sorted(names.NAMES, key=lambda name: name.startswith("Tensor.")):
        for number, source in enumerate(examples_of(names.look_up(name)), 1):
            found.setdefault(source, f"{name}#{number}")
    return {name: source for source, name in found.items()}


def is_data(paddle, value):
    if isinstance(value, list | tuple):
        return all(is_data(paddle, item) for item in value)
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biufc"
    return isinstance(value, paddle.Tensor | int | float | np.number)


def observe(paddle, source, seed):
    """The seed takes the place of the example's own, so that what is random shows."""
    seen = []

    def note(*values, **options):
        values = [list(x) if type(x).__name__ == "Size" else x for x in values]
        seen.extend(snapshot(x) for x in values if is_data(paddle, x))

    for generator in (paddle, np.random, random):
        generator.seed(seed)
    tree = ast.parse(source)
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Expr):
            is_seed = re.match(r"[\w.]*seed\(", ast.unparse(statement))
            call = ast.Call(ast.Name("print", ast.Load()), [statement.value], [])
            statement.value = ast.Constant(None) if is_seed else call
    variables = {"print": note, "__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exec(compile(ast.fix_missing_locations(tree), "<example>", "exec"), variables)
    yield from ((f"value {i}", value) for i, value in enumerate(seen))
    yield from ((name, value) for name, value in variables.items() if is_data(paddle, value))


def work(framework, folder):
    if framework == "oarlock":
        importlib.import_module("oarlock").install_as_paddle()
    paddle = importlib.import_module("paddle")
    paddle.disable_signal_handler()
    listing = Path(folder, "examples")
    if framework == "paddle":
        listing.write_bytes(pickle.dumps(collect()))
    runs = {}
    for name, source in pickle.loads(listing.read_bytes()).items():
        if not LEFT_OUT.search(source):
            seeds = SEEDS if framework == "paddle" else SEEDS[:1]
            cases = {seed: functools.partial(observe, paddle, source, seed) for seed in seeds}
            runs[name] = list(run_isolated(cases).values())
    Path(folder, framework).write_bytes(pickle.dumps(runs))


def agrees(samples, ours):
    """With what is the same in all of Paddle's samples."""
    first = samples[0]
    if all(agree(first, other) for other in samples):
        return agree(first, ours)
    if type(first) is not type(ours):
        return False
    if isinstance(first, Values):
        shapes = {sample.array.shape for sample in samples}
        return first.dtype == ours.dtype and (len(shapes) > 1 or ours.array.shape in shapes)
    if isinstance(first, list | tuple) and len({len(sample) for sample in samples}) == 1:
        return len(first) == len(ours) and all(map(agrees, zip(*samples, strict=True), ours))
    return True


def mismatch(theirs, ours):
    """None if the example matches."""
    if ours.failure:
        return str(ours.failure)
    for label, value in theirs[0].seen.items():
        if label not in ours.seen:
            return f"{label} is absent, or is no number or tensor"
        if not agrees([run.seen.get(label, value) for run in theirs], ours.seen[label]):
            return f"{label} is {ours.seen[label]!r}, not {value!r}"[:300]
    return None


def run_worker(python, framework, folder):
    command = [python, __file__, "--worker", framework, folder]
    done = subprocess.run(command, env=environment(), capture_output=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stderr[-4000:]}\nThe worker for {framework} failed.")
    return pickle.loads(Path(folder, framework).read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paddle_python", help="an interpreter that has paddlepaddle")
    with tempfile.TemporaryDirectory() as folder:
        theirs = run_worker(parser.parse_args().paddle_python, "paddle", folder)
        ours = run_worker(sys.executable, "oarlock", folder)
        total = len(pickle.loads(Path(folder, "examples").read_bytes()))
    counted = [name for name, runs in theirs.items() if not any(run.failure for run in runs)]
    reasons = {name: mismatch(theirs[name], ours[name][0]) for name in counted}
    for name in filter(reasons.get, counted):
        print(f"{name}: {reasons[name]}")
    matching = list(reasons.values()).count(None)
    print(
        f"Of {total} examples, {total - len(theirs)} are left out and {len(theirs) - len(counted)} "
        f"fail on Paddle. Of the other {len(counted)}, {matching} match: "
        f"{matching / len(counted):.1%}."
    )
    return matching < LEAST_SHARE * len(counted)


if __name__ == "__main__":
    sys.exit(work(*sys.argv[2:]) if sys.argv[1:2] == ["--worker"] else main())
