"""Times cases in one framework: `sweep_worker.py MODULE [loaded]`.

Each line of standard input is a pickle in hexadecimal: some cases, and the seconds to give each.
The answer is JSON. It has, for each case, a fingerprint and the time of each of its passes.
"""

import importlib
import json
import pickle
import re
import resource
import sys
import tempfile
import timeit
from collections.abc import Callable
from types import ModuleType

from cases import Case, names_for, tensors_in, wants_grad
from worker import open_reports

BATCHES = 5
MOST_BYTES = 6 << 30
PASSES_GRADIENT_ON = (
    r"assign|clone|concat|stack|flatten|reshape|squeeze|moveaxis|axes|transpose|%|__mod__"
    r"|permute|ravel|atleast|view_as|positive"
    r"|^(frac|t|P\.view\(.*) |__r?(add|sub)__|^F\.(\w*alpha_dropout|dropout1d) "
)
BACKWARD = """
P.autograd.backward(y, g, retain_graph=True)
for leaf in leaves:
    leaf.grad = None
"""


def seconds_of(code: str, names: dict, seconds: float) -> float:
    """Of the quickest batch."""
    timer = timeit.Timer(code, globals=names)
    once = min(timer.repeat(2, 1))
    count = max(1, int(seconds / BATCHES / once))
    batches = max(1, min(BATCHES, int(seconds / once)))
    return min(once, min(timer.repeat(batches, count)) / count)


def fingerprint(tensors: list) -> float:
    """The size of the values. It shows a case that does other work in the two frameworks."""
    return sum(float((x.detach() * 1.0).abs().flatten()[:4096].sum()) for x in tensors[:4])


def time_case(P: ModuleType, case: Case, seconds: float, layer: Callable | None = None) -> dict:
    code = case.theirs if P.__name__ == "torch" else case.ours
    if layer is not None:
        code = f"layer({', '.join(case.arrays)})"
    names = names_for(P, case) | {"layer": layer}
    report = {"fingerprint": fingerprint(tensors_in(P, eval(code, names)))}
    report["forward"] = seconds_of(code, names, seconds)

    names = names_for(P, case, grad=True) | {"layer": layer}
    outputs = [y for y in tensors_in(P, eval(code, names)) if wants_grad(y)]
    if outputs and names["leaves"]:
        # PyTorch would store the caller's own starting gradient in the leaf, where Oarlock copies.
        if re.search(PASSES_GRADIENT_ON, case.label):
            outputs = [-y for y in outputs]
        # The starting gradients lie in memory as the results do.
        names |= {"y": outputs, "g": [y.detach() * 0 + 1 for y in outputs]}
        report["backward"] = seconds_of(BACKWARD, names, seconds)
    return report


def as_layer(P: ModuleType, case: Case, code: str, names: dict) -> Callable:
    """Oarlock's is saved and loaded, so that the C++ interpreter of programs makes the call."""
    function = eval(f"lambda {', '.join(case.arrays)}: {code}", names)
    if P.__name__ == "torch":
        return type("Whole", (P.nn.Module,), {"forward": staticmethod(function)})()
    with tempfile.TemporaryDirectory() as folder:
        specs = [P.static.InputSpec.from_tensor(names[name], name) for name in case.arrays]
        P.jit.save(P.jit.to_static(function), f"{folder}/case", specs)
        return P.jit.load(f"{folder}/case")


def time_loaded(P: ModuleType, case: Case, seconds: float) -> dict:
    """Only the reason, for what a program cannot hold, such as a write to its input."""
    code = case.theirs if P.__name__ == "torch" else case.ours
    try:
        return time_case(P, case, seconds, as_layer(P, case, code, names_for(P, case)))
    except Exception as error:
        return {} if P.__name__ == "torch" else {"skipped": f"{type(error).__name__}: {error}"}


def answer_for(P: ModuleType, case: Case, seconds: float) -> dict:
    """Empty if PyTorch lacks a default case's function, or spells its arguments otherwise."""
    if P.__name__ != "torch" or not case.row:
        return time_case(P, case, seconds)
    try:
        return time_case(P, case, seconds) if case.theirs else {}
    except Exception:
        return {}


def main(module_name: str, interface: str = "") -> None:
    reports = open_reports()
    # A function of the same name may need far more memory in PyTorch, and must then raise.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    P = importlib.import_module(module_name)
    print(json.dumps({"version": P.__version__}), file=reports)
    for line in sys.stdin:
        cases, seconds = pickle.loads(bytes.fromhex(line))
        answers = [(time_loaded if interface else answer_for)(P, case, seconds) for case in cases]
        print(json.dumps(answers), file=reports)


if __name__ == "__main__":
    main(*sys.argv[1:])
