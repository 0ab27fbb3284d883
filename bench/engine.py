"""How the backward engine scales: with a graph's length, a table's height and a net's depth."""

import sys
import time
from collections.abc import Callable
from statistics import median

import numpy as np

import oarlock as paddle
from oarlock import nn

MOST_GROWTH = 2.0  # Of a time, when the problem grows a hundredfold.
MOST_MEMORY = 0.5  # With recompute, as a share of that without.
TURNS = 7


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(complaint)


def print_heading(title: str, first: str, second: str) -> None:
    print(f"\n{title:<44}{first:>12}{second:>12}{'ratio':>8}{'limit':>8}", flush=True)


def print_row(label: str, first: float, second: float, limit: float | None = None) -> list[str]:
    """Returns the label if second / first is over the limit."""
    ratio = second / first
    missed = limit is not None and ratio > limit
    verdict = "" if limit is None else f"{limit:>8.2f}{'  MISSED' if missed else ''}"
    print(f"  {label:<42}{first:>12.1f}{second:>12.1f}{ratio:>8.2f}{verdict}", flush=True)
    return [label] if missed else []


def time_chain(nodes: int, backward: bool) -> np.ndarray:
    """Nanoseconds a node to record a chain, and to end it: run it backward or not, and destroy it.

    This is processor time, page faults included: other programs would interrupt only long runs.
    """
    x, factor = paddle.ones([1], requires_grad=True), paddle.ones([1])
    start = time.thread_time()
    y = x
    for _ in range(nodes):
        y = y * factor
    recorded = time.thread_time()
    if backward:
        y.backward()
    del y
    ended = time.thread_time()
    require(not backward or float(x.grad) == 1, f"a chain of {nodes} has a wrong gradient")
    return np.diff([start, recorded, ended]) * 1e9 / nodes


def compare_chains(backward: bool) -> np.ndarray:
    """One row for recording and one for ending; one column for each length."""
    short, long = [], []
    for _ in range(TURNS):
        short.append(np.median([time_chain(10_000, backward) for _ in range(21)], axis=0))
        long.append(time_chain(1_000_000, backward))
    return np.median([short, long], axis=1).T


def chain() -> list[str]:
    print_heading("A chain, ns a node", "10,000", "1,000,000")
    record, backward = compare_chains(backward=True)
    print_row("record", *record)
    missed = print_row("backward and destroy", *backward, MOST_GROWTH)
    missed += print_row("record, backward and destroy", *(record + backward), MOST_GROWTH)
    print_row("destroy with no backward", *compare_chains(backward=False)[1])
    return missed


def sparse_trainer(rows: int) -> Callable[[], float]:
    """A function that trains on new ids and returns the microseconds that it took."""
    zeros = paddle.ParamAttr(initializer=nn.initializer.Constant(0))
    table = nn.Embedding(rows, 16, sparse=True, weight_attr=zeros)
    optimizer = paddle.optimizer.SGD(1.0, parameters=table.parameters())
    rng = np.random.default_rng(0)

    def step() -> float:
        ids = paddle.to_tensor(rng.integers(0, rows, 1024))
        start = time.perf_counter()
        loss = table(ids).sum()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        seconds = time.perf_counter() - start
        require(float(table(ids).sum()) < float(loss), f"a table of {rows} rows was not updated")
        return seconds * 1e6

    return step


def sparse_step() -> list[str]:
    print_heading("A table of width 16, by its rows", "100,000", "10,000,000")
    steps = [sparse_trainer(100_000), sparse_trainer(10_000_000)]
    turns = [[median(step() for _ in range(200)) for step in steps] for _ in range(TURNS)]
    return print_row("sparse SGD step on 1,024 ids, us", *np.median(turns, axis=0), MOST_GROWTH)


def peak_and_gradients(net: nn.Layer, call: Callable) -> tuple[float, list[np.ndarray]]:
    """The peak counts every tensor: weights and their gradients too."""
    paddle.device.reset_peak_memory()
    y = paddle.linspace(-1, 1, 4096 * 128).reshape([4096, 128])
    for block in net:
        y = call(block, y)
    y.square().mean().backward()
    peak = paddle.device.memory_stats()["peak_allocated_bytes"] / (1 << 20)
    gradients = [parameter.grad.numpy() for parameter in net.parameters()]
    net.clear_gradients()
    return peak, gradients


def recompute() -> list[str]:
    print_heading("64 layers of width 128, batch 4,096", "plain", "recompute")
    paddle.seed(0)

    def block() -> nn.Layer:
        return nn.Sequential(*(nn.Sequential(nn.Linear(128, 128), nn.Tanh()) for _ in range(8)))

    net = nn.Sequential(*(block() for _ in range(8)))
    plain, expected = peak_and_gradients(net, lambda block, x: block(x))
    saving, gradients = peak_and_gradients(net, paddle.autograd.recompute)
    require(all(map(np.array_equal, gradients, expected)), "recompute changed the gradients")
    return print_row("peak tensor memory, MB", plain, saving, MOST_MEMORY)


def main() -> None:
    missed = recompute() + chain() + sparse_step()
    require(not missed, f"\nOver the limit: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
