"""Flags, guards and the profiler's steps. Texts and times are each framework's own."""

import os
import re
import tempfile

import paddle
from paddle import profiler
from paddle.amp import debugging
from paddle.base import framework

from . import attempt, constant, leaf, mentions


def _suffixes(folder):
    return sorted(re.sub(r"^[\d_:.-]{26}_", "", name) for name in os.listdir(folder))


def _enter(guard, *arguments):
    with guard(*arguments):
        pass


def flags():
    names = ["call_stack_level", "check_nan_inf", "check_nan_inf_level", "benchmark"]
    for name in [*names, "log_memory_stats", "dump_grad_node_forward_stack_path"]:
        yield name, paddle.get_flags(f"FLAGS_{name}")[f"FLAGS_{name}"]


def graph_dump():
    with tempfile.TemporaryDirectory() as folder:
        (leaf([1]) * 2).backward(dump_backward_graph_path=folder + "/new")
        names = _suffixes(folder + "/new")
        yield "files", [name for name in names if name.endswith((".dot", ".log"))]
        yield "other files", len(names)
        with open(folder + "/file", "w"):
            pass
        for label, path in [("a file", folder + "/file"), ("empty", ""), ("a number", 5)]:
            yield label, attempt((leaf([1]) * 2).backward, dump_backward_graph_path=path)


def region_dump():
    with tempfile.TemporaryDirectory() as folder:
        with paddle.utils.capture_backward_subgraph_guard(folder, need_dump_grad_tensors=True):
            y = leaf([1]).exp()
        y.sum().backward()
        yield "files", [name for name in _suffixes(folder) if not name.endswith(".html")]


def forward_stack():
    paddle.set_flags({"FLAGS_call_stack_level": 3})
    y = leaf([1]).exp()
    z = y.sum()
    y.add_(y)
    yield "names the line", mentions("leaf([1]).exp()", z.backward)


def nan_check():
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    yield "forward", attempt(constant([0, 1]).log)
    yield "counts", mentions("num_nan=0, num_inf=1", constant([0, 1]).log)
    yield "backward", attempt(leaf([0, 1]).sqrt().backward)
    yield "data", attempt(paddle.add, constant([float("inf")]), constant([1]))
    yield "mask", attempt(paddle.full, [2], float("-inf"))
    paddle.set_flags({"FLAGS_check_nan_inf_level": 1})
    yield "level 1", constant([0, 1]).log()


def tensor_checker():
    for start, end in [(0, 2), (1, 3)]:
        debugging.TensorCheckerConfig.current_step_id = 0
        config = debugging.TensorCheckerConfig(True, debug_step=[start, end])
        alarms = []
        for _ in range(4):
            debugging.enable_tensor_checker(config)
            alarms.append(mentions("num_inf", constant([0]).log))
            debugging.disable_tensor_checker()
        yield f"from step {start}", alarms
    debugging.enable_tensor_checker(debugging.TensorCheckerConfig(True, skipped_op_list=["log"]))
    yield "skipped", attempt(constant([0]).log)


def log_guards():
    yield "a float", attempt(_enter, framework.vlog_guard, 1.5)
    yield "a dict", attempt(_enter, framework.backward_vlog_guard, {"api": 0})
    yield "a module", attempt(_enter, framework.vlog_guard, {"dygraph_functions": 0})
    yield "unknown module", attempt(_enter, framework.vlog_guard, {"nothing": 0})


def scheduler():
    cycle = profiler.make_scheduler(closed=1, ready=2, record=2, repeat=2, skip_first=3)
    yield "states", [cycle(step).name for step in range(16)]
    yield "no step", attempt(profiler.make_scheduler, closed=1, ready=1, record=0)
    yield "backwards", attempt(profiler.Profiler, scheduler=(4, 2))
    states, windows = [], []
    with profiler.Profiler(
        scheduler=(2, 4), on_trace_ready=lambda done: windows.append(done.step_num)
    ) as running:
        for _ in range(6):
            states.append(running.current_state.name)
            running.step()
    yield "of a range", (states, windows)


def options():
    yield "with_flops", attempt(lambda: bool(profiler.Profiler(with_flops=True)))
    yield "output_dir", attempt(lambda: bool(debugging.TensorCheckerConfig(True, output_dir="a")))
