"""What the debugging tools cost while they are on, and how long a large dump takes."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np

import oarlock as paddle
import with_paddle
from eager import Run
from turns import print_row
from worker import seconds_per_step
from workloads import WORKLOADS

TURNS = 9
SECONDS = 0.1


@contextlib.contextmanager
def flag(name: str, value: int) -> Iterator[None]:
    before = paddle.get_flags(name)
    paddle.set_flags({name: value})
    yield
    paddle.set_flags(before)


TOOLS: dict[str, Callable[[], contextlib.AbstractContextManager]] = {
    "stacks": lambda: flag("FLAGS_call_stack_level", 3),
    "NaN check": lambda: flag("FLAGS_check_nan_inf", 1),
    "profiler": lambda: paddle.profiler.Profiler(on_trace_ready=lambda _: None),
}


def slowdown(run: Run, tool: Callable[[], contextlib.AbstractContextManager]) -> float:
    steps = max(1, round(SECONDS / seconds_per_step(run, 3)))
    ratios = []
    for _ in range(TURNS):
        without = seconds_per_step(run, steps)
        with tool():
            ratios.append(seconds_per_step(run, steps) / without)
    return median(ratios)


def dump_seconds(nodes: int) -> float:
    with flag("FLAGS_call_stack_level", 3), tempfile.TemporaryDirectory() as directory:
        y = paddle.to_tensor([0.5], stop_gradient=False)
        for _ in range(nodes):
            y = y.sin()
        start = time.perf_counter()
        y.backward(dump_backward_graph_path=directory)
        return time.perf_counter() - start


def main() -> None:
    print("\nAn eager step with a tool, over one without")
    print_row("", TOOLS)
    for name in ("chain", "mlp", "lstm", "gpt"):
        run = with_paddle.prepare(paddle, WORKLOADS[name](np.random.default_rng(0)))
        print_row(name, [f"{slowdown(run, tool):.2f}" for tool in TOOLS.values()])
    print(f"\nA pass over 100,000 nodes, with its dump: {dump_seconds(100_000):.1f} s")


if __name__ == "__main__":
    main()
