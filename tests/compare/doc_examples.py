"""The examples in the docstrings of the installed Paddle, as cases.

They are read at run time, for every name that Oarlock has. An example observes all that it prints,
evaluates or leaves in a variable. What is random on Paddle is compared by shape and dtype.
"""

import ast
import contextlib
import doctest
import functools
import importlib
import os
import random
import re
import tempfile

import numpy as np

from differences import Pair
from names import look_up
from observations import Kind, Values, kind_of_difference, snapshot

SEEDS = (1, 2, 3)
# What is about GPUs, downloads, the static graph or several processes; what Paddle skips; and
# batches that take longer than a case may.
LEFT_OUT = re.compile(
    r"doctest: \+(SKIP|REQUIRES)|enable_static|paddle\.static|static\.Program|Executor|['\"]gpu"
    r"|CUDAPlace|\.cuda\(|download|pretrained=True|https?://|vision\.datasets|\bMNIST\b|text\.datasets"
    r"|audio\.datasets|paddle\.distributed|\bdist\.|fleet|get_available_device|\b100, ?3, ?224"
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


def collect(names):
    """On Paddle: each distinct example that can run here, by the first of `names` that has it."""
    paddle, found = importlib.import_module("paddle"), {}
    for name in names:
        with contextlib.suppress(AttributeError):  # The signatures report a name that is absent.
            for number, source in enumerate(examples_of(look_up(paddle, name)), 1):
                found.setdefault(source, f"example.{name}#{number}")
    return {name: source for source, name in found.items() if not LEFT_OUT.search(source)}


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
    # Paddle refuses a parameter's name that the run with another seed has used.
    with tempfile.TemporaryDirectory() as folder, paddle.utils.unique_name.guard():
        os.chdir(folder)
        exec(compile(ast.fix_missing_locations(tree), "<example>", "exec"), variables)
    yield from ((f"value {i}", value) for i, value in enumerate(seen))
    yield from ((name, value) for name, value in variables.items() if is_data(paddle, value))


def batches(framework, sources):
    paddle = importlib.import_module("paddle")
    seeds = SEEDS if framework == "paddle" else SEEDS[:1]
    for name, source in sources.items():
        yield {f"{name}:{seed}": functools.partial(observe, paddle, source, seed) for seed in seeds}


def kind_against_samples(samples, ours):
    """How `ours` differs from what is the same in all of Paddle's samples, or None."""
    first = samples[0]
    if type(first) is not type(ours) or not any(kind_of_difference(first, x) for x in samples):
        return kind_of_difference(first, ours)
    if isinstance(first, Values):
        if {sample.array.shape for sample in samples} == {first.array.shape} != {ours.array.shape}:
            return Kind.SHAPE
        return None if first.dtype == ours.dtype else Kind.DTYPE
    if isinstance(first, list | tuple) and len({len(sample) for sample in samples}) == 1:
        if len(first) != len(ours):
            return Kind.TYPE
        found = set(map(kind_against_samples, zip(*samples, strict=True), ours))
        return next((kind for kind in Kind if kind in found), None)
    return None


def pairs(paddle, oarlock):
    """The observations of each example, or one pair if it fails on Paddle."""
    for case, ours in oarlock.items():
        name = case.partition(":")[0]
        runs = [paddle[f"{name}:{seed}"] for seed in SEEDS]
        if failure := next((run.failure for run in runs if run.failure), None):
            if failure.classes:  # Whether Paddle crashes or runs out of time varies.
                yield Pair(f"{name}:end", Kind.BROKEN_EXAMPLE, failure, ours.failure)
            continue
        yield Pair(f"{name}:end", kind_of_difference(None, ours.failure), None, ours.failure)
        for label, value in {} if ours.failure else runs[0].seen.items():
            samples, own = [run.seen.get(label, value) for run in runs], ours.seen.get(label)
            yield Pair(f"{name}:{label}", kind_against_samples(samples, own), value, own)
