"""A seed gives the same bits from run to run, and under a flag at any thread count."""

import numpy as np
import pytest

import oarlock as paddle
from op_table import all_rows, checks
from op_table.samples import draw
from support.benchmarks import MODELS, WORKLOADS, start

LARGE_ROWS = [row for row in all_rows() if row.also and row.inputs]


@pytest.fixture
def deterministic():
    paddle.set_flags({"FLAGS_cpu_deterministic": True})
    yield
    paddle.set_flags({"FLAGS_cpu_deterministic": False})


def bits_of(tensors):
    return [x.numpy().tobytes() for x in tensors]


@pytest.mark.parametrize("row", LARGE_ROWS, ids=lambda row: row.name)
def test_an_op_gives_the_same_bits_at_any_thread_count(row, deterministic, set_threads):
    for shapes in row.also:
        samples = draw(row, checks.usual_dtype(row), shapes)
        seen = []
        for threads in (1, 2, 5):
            set_threads(threads)
            paddle.seed(0)
            seen.append(bits_of(checks.both_passes(paddle, row, samples)))
        assert seen[0] == seen[1] == seen[2], shapes


def weights_after_training(workload, mode):
    run, _, weights = start(workload, mode)
    run(1 if workload in MODELS else 4)
    assert all(np.isfinite(w.numpy()).all() for w in weights)
    return bits_of(weights)


TRAINED = [name for name in WORKLOADS if name != "add"]
RUNS = [(name, mode) for name in TRAINED for mode in ("eager", "full_graph")]
RUNS += [(name, "eager") for name in MODELS]


@pytest.mark.parametrize(("workload", "mode"), RUNS)
def test_training_gives_the_same_bits_at_any_thread_count(
    workload, mode, deterministic, set_threads
):
    seen = []
    for threads in (1, 3):
        set_threads(threads)
        seen.append(weights_after_training(workload, mode))
    assert seen[0] == seen[1]


@pytest.mark.parametrize(("workload", "mode"), RUNS)
def test_training_gives_the_same_bits_again(workload, mode, set_threads):
    set_threads(2)
    assert weights_after_training(workload, mode) == weights_after_training(workload, mode)
