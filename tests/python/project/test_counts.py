"""What the benchmark's steps cost, in counts that do not depend on the clock.

Each bound is today's count. Lower it when a change does; raise it only with a benchmark in hand.
"""

import gc
from functools import partial

import numpy as np
import pytest

import oarlock as paddle
from support.benchmarks import MODELS, start, with_paddle

SMALL = {
    "mobile": {"batch": 2, "size": 64},
    "resnet50": {"batch": 2, "size": 64},
    "unet": {"batch": 1, "size": 32},
    "bert": {"batch": 2, "size": 16, "width": 128},
    "token": {"size": 16, "width": 128},
    "messages": {"size": 100},
}
# Ops in a step, and kernels once it is compiled.
OPS_AND_KERNELS = {
    "chain": (806, 4),
    "mlp": (26, 20),
    "pinn": (160, 16),
    "lstm": (1349, 386),
    "cnn": (39, 34),
    "gpt": (211, 176),
    "wide": (23, 3),
    "mobile": (579, 320),
    "resnet50": (1045, 560),
    "unet": (310, 177),
    "bert": (267, 245),
    "messages": (128, 74),
}
# Buffers that a step takes from the cache on one thread: eager, and compiled.
BUFFERS = {
    "chain": (0, 0),
    "mlp": (22, 16),
    "pinn": (96, 10),
    "lstm": (1122, 415),
    "cnn": (48, 39),
    "gpt": (311, 274),
    "wide": (20, 4),
    "mobile": (572, 343),
    "resnet50": (1152, 697),
    "unet": (348, 263),
    "bert": (253, 180),
    "messages": (122, 70),
}
# Kernels and buffers of a compiled forward pass. A kernel copies each batch norm's statistics.
FORWARD = {
    "mobile": (66, 47),
    "resnet50": (110, 132),
    "unet": (41, 45),
    "bert": (54, 35),
    "token": (172, 80),
}
# Narrower vectors make more panels, so more matrix products pack an operand first.
BUFFERS_BY_INSTRUCTION_SET = {
    "AVX512": BUFFERS,
    "AVX2": BUFFERS | {"mlp": (24, 18), "cnn": (60, 51), "gpt": (343, 306)},
}


@pytest.mark.parametrize("workload", OPS_AND_KERNELS)
def test_kernels_of_a_compiled_step(workload):
    run, step, _ = start(workload, "full_graph", **SMALL.get(workload, {}))
    run(5)
    report, (ops, kernels) = paddle.jit.explain(step), OPS_AND_KERNELS[workload]
    assert report.skips >= 2
    assert 0 < report.ops <= ops
    assert 0 < report.kernels <= kernels


def memory_of_a_step(workload, mode):
    gc.collect()
    outside = paddle.device.memory_stats()["allocated_bytes"]
    run, _, _ = start(workload, mode, **SMALL.get(workload, {}))
    run(5)
    paddle.device.reset_peak_memory()
    before = paddle.device.memory_stats()
    run(1)
    after = paddle.device.memory_stats()
    assert after["system_allocations"] == before["system_allocations"]
    return after["allocations"] - before["allocations"], after["peak_allocated_bytes"] - outside


@pytest.mark.parametrize("workload", BUFFERS)
def test_buffers_of_a_step(workload, set_threads):
    set_threads(1)
    eager, eager_peak = memory_of_a_step(workload, "eager")
    compiled, compiled_peak = memory_of_a_step(workload, "full_graph")
    assert compiled_peak <= eager_peak
    bounds = BUFFERS_BY_INSTRUCTION_SET.get(paddle._C.instruction_set())
    if bounds is None:
        pytest.skip("the buffers have not been counted for this instruction set")
    assert eager <= bounds[workload][0]
    assert compiled <= bounds[workload][1]


@pytest.mark.parametrize("model", FORWARD)
@paddle.no_grad()
def test_kernels_and_buffers_of_a_forward_pass(model, set_threads):
    set_threads(1)
    make, rng = partial(MODELS[model], **SMALL[model]), np.random.default_rng(0)
    forward = with_paddle.prepare_forward(paddle, make, rng, "full_graph")
    for _ in range(5):
        before = paddle.device.memory_stats()["allocations"]
        forward()
    report, (kernels, buffers) = paddle.jit.explain(forward.func), FORWARD[model]
    assert report.skips >= 2
    assert 0 < report.kernels <= kernels
    assert paddle.device.memory_stats()["allocations"] - before <= buffers
