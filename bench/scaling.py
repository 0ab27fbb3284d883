"""Oarlock alone: what threads and a larger batch do to a step, and how near it is to its floor."""

import gc
import operator
import sys
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

import oarlock as paddle
from eager import Run, calling
from models import MODELS
from turns import microseconds, print_row
from with_paddle import in_mode, prepare, prepare_forward, prepare_model
from worker import median_step
from workloads import WORKLOADS

TURNS, SECONDS = 5, 0.3
SIDE = 1000
# The matrix products and convolutions of a step.
MEGAFLOPS = {"mlp": 64.5, "pinn": 13, "lstm": 33.5, "cnn": 1600, "gpt": 3760}
# Of a sample's forward pass without Winograd, and the batch. Training takes three such passes.
MODEL_MEGAFLOPS = {
    "mobile": (309, 16),
    "resnet50": (8178, 8),
    "unet": (19390, 2),
    "bert": (7449, 8),
    "messages": (3053, 1),
}


def start(workload: str, mode: str, **options: int) -> Run:
    return prepare(paddle, WORKLOADS[workload](np.random.default_rng(0), **options), mode)


def in_turns(*runs: tuple[Run, int]) -> list[list[float]]:
    """The seconds a step that each took in each turn, on its number of threads."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(TURNS):
        for own, (run, threads) in zip(times, runs, strict=True):
            paddle.set_num_threads(threads)
            own.append(median_step(run, SECONDS))
    return times


def ratio(first: list[float], second: list[float]) -> float:
    return median(map(operator.truediv, first, second))


def compare_threads(cores: int) -> None:
    product = calling(paddle.matmul, paddle.rand([SIDE, SIDE]), paddle.rand([SIDE, SIDE]))
    print(f"\nMicroseconds on 1 and {cores} threads, beside a product of {SIDE} x {SIDE} matrices")
    print_row("", ["mode", "1", cores, "speed-up", "product's", "share", "GFLOP/s", "x floor"])
    for workload in ("chain", *MEGAFLOPS):
        for mode in ("eager", "full_graph"):
            run = start(workload, mode)
            one, all_, *products = in_turns((run, 1), (run, cores), (product, 1), (product, cores))
            gains = ratio(one, all_), ratio(*products)
            rate = 2 * SIDE**3 / min(products[1])
            cells = [mode, microseconds(median(one)), microseconds(median(all_))]
            cells += [f"{gain:.2f}" for gain in (*gains, gains[0] / gains[1])] + [
                f"{rate / 1e9:.0f}"
            ]
            if workload in MEGAFLOPS:
                cells.append(f"{median(all_) * rate / MEGAFLOPS[workload] / 1e6:.2f}")
            print_row(workload, cells)


def compare_floors(cores: int) -> None:
    product = calling(paddle.matmul, paddle.rand([SIDE, SIDE]), paddle.rand([SIDE, SIDE]))
    print("\nCompiled models: the time over that of their arithmetic at the rate of that product")
    print_row("", ["a step", "a sample"])
    for name, (megaflops, batch) in MODEL_MEGAFLOPS.items():
        make, rng = MODELS[name], np.random.default_rng(0)
        step = prepare_model(paddle, make, rng, "full_graph")
        steps, products = in_turns((step, cores), (product, cores))
        with paddle.no_grad():
            sample = calling(prepare_forward(paddle, partial(make, batch=1), rng, "full_graph"))
            samples, later_products = in_turns((sample, cores), (product, cores))
        floor = megaflops * 1e6 / (2 * SIDE**3)  # In such products.
        cells = ratio(steps, products) / (3 * batch * floor), ratio(samples, later_products) / floor
        print_row(name, [f"{cell:.2f}" for cell in cells])


def peak_of(make: Callable[[], Run]) -> int:
    gc.collect()
    before = paddle.device.memory_stats()["allocated_bytes"]
    paddle.device.reset_peak_memory()
    make()(4)
    return paddle.device.memory_stats()["peak_allocated_bytes"] - before


def compare_batches(cores: int) -> None:
    print("\nTen times the batch, as a multiple of the cost")
    print_row("", ["mode", "time", "memory"])
    for workload in MEGAFLOPS:
        for mode in ("eager", "full_graph"):
            small, large = (lambda w=workload, m=mode, s=s: start(w, m, scale=s) for s in (1, 10))
            time = ratio(*in_turns((large(), cores), (small(), cores)))
            print_row(workload, [mode, f"{time:.1f}", f"{peak_of(large) / peak_of(small):.1f}"])


def compare_fusion(cores: int) -> None:
    def chain(x: paddle.Tensor, y: paddle.Tensor) -> paddle.Tensor:
        for _ in range(8):
            x = (x * y + 0.5).abs() - y
        return x.tanh()

    print("\n33 element-wise ops: the speed-up of to_static's default mode")
    for size in (10**4, 10**5, 10**6, 10**7):
        data = paddle.rand([size]), paddle.rand([size])
        runs = [(calling(in_mode(paddle, m, chain), *data), cores) for m in ("eager", "default")]
        print_row(f"{size:.0e}", [f"{ratio(*in_turns(*runs)):.2f}"])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit("scaling.py takes no argument")
    available = paddle.get_num_threads()
    for part in (compare_threads, compare_floors, compare_batches, compare_fusion):
        part(available)
