"""Times cases in one framework: `sweep_worker.py MODULE`.

Each line of standard input is JSON: the module of the cases, their labels, and the seconds to give
each. The answer has, for each case, a fingerprint and the time of each of its passes.
"""

import functools
import importlib
import json
import re
import sys
import timeit
from types import ModuleType
from typing import Any

import numpy as np

from op_cases import Array, Case
from worker import open_reports

BATCHES = 5
PASSES_GRADIENT_ON = (
    r"assign|clone|concat|stack|flatten|reshape|squeeze|axis\(x, 0|axes|transpose|%"
)
BACKWARD = """
P.autograd.backward(y, g, retain_graph=True)
for leaf in leaves:
    leaf.grad = None
"""


@functools.lru_cache(8)
def values_of(array: Array, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    if array.dtype == "bool":
        return rng.random(array.shape) < 0.5
    values = rng.uniform(array.low, array.high, array.shape)
    if array.dtype.startswith("complex"):
        values = values + 1j * rng.uniform(array.low, array.high, array.shape)
    return np.asarray(values, array.dtype)


def tensors_of(P: ModuleType, array: Array, seed: int, grad: bool) -> tuple[Any, Any]:
    """A contiguous leaf, and its view with the array's axes."""
    values = values_of(array, seed)
    is_torch = P.__name__ == "torch"
    stored = values.transpose(array.order or range(values.ndim)).copy()
    grad = grad and array.grad and values.dtype.kind in "fc"
    leaf = (
        P.tensor(stored, requires_grad=grad)
        if is_torch
        else P.to_tensor(stored, None, None, not grad)
    )
    if array.order is None:
        return leaf, leaf
    return leaf, (P.permute if is_torch else P.transpose)(leaf, np.argsort(array.order).tolist())


def seconds_of(code: str, names: dict, seconds: float) -> float:
    """Of the quickest batch."""
    timer = timeit.Timer(code, globals=names)
    once = min(timer.repeat(2, 1))
    count = max(1, int(seconds / BATCHES / once))
    batches = max(1, min(BATCHES, int(seconds / once)))
    return min(once, min(timer.repeat(batches, count)) / count)


def tensors_in(P: ModuleType, result: Any) -> list:
    items = result if isinstance(result, list | tuple) else [result]
    return [x for x in items if isinstance(x, P.Tensor)]


def wants_grad(x: Any) -> bool:
    return x.requires_grad if hasattr(x, "requires_grad") else not x.stop_gradient


def fingerprint(tensors: list) -> float:
    """The size of the values. It shows a case that does other work in the two frameworks."""
    return sum(float((x.detach() * 1.0).abs().flatten()[:4096].sum()) for x in tensors[:4])


def time_case(P: ModuleType, case: Case, seconds: float) -> dict:
    is_torch = P.__name__ == "torch"
    code = case.theirs if is_torch else case.ours

    def names_for(grad: bool) -> dict:
        names = {"P": P, "F": P.nn.functional, "leaves": []}
        for seed, (name, array) in enumerate(case.arrays.items()):
            leaf, names[name] = tensors_of(P, array, seed, grad)
            names["leaves"] += [leaf] if wants_grad(leaf) else []
        exec(case.setup[is_torch], names)
        return names

    names = names_for(grad=False)
    report = {"fingerprint": fingerprint(tensors_in(P, eval(code, names)))}
    report["forward"] = seconds_of(code, names, seconds)

    names = names_for(grad=True)
    outputs = [y for y in tensors_in(P, eval(code, names)) if wants_grad(y)]
    if outputs and names["leaves"]:
        # PyTorch would store the caller's own starting gradient in the leaf, where Oarlock copies.
        if re.search(PASSES_GRADIENT_ON, case.ours):
            outputs = [-y for y in outputs]
        # The starting gradients lie in memory as the results do.
        names |= {"y": outputs, "g": [y.detach() * 0 + 1 for y in outputs]}
        report["backward"] = seconds_of(BACKWARD, names, seconds)
    return report


@functools.cache
def cases_in(module: str) -> dict[str, Case]:
    return {case.label: case for case in importlib.import_module(module).all_cases()}


def main(module_name: str) -> None:
    reports = open_reports()
    P = importlib.import_module(module_name)
    print(json.dumps({"version": P.__version__}), file=reports)
    for line in sys.stdin:
        cases, labels, seconds = json.loads(line)
        answers = {label: time_case(P, cases_in(cases)[label], seconds) for label in labels}
        print(json.dumps(answers), file=reports)


if __name__ == "__main__":
    main(*sys.argv[1:])
