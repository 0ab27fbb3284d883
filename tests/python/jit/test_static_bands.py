"""Runs of narrow products that take a band of rows at a time."""

import os
import threading

import numpy as np
import pytest

import oarlock as paddle
from oarlock.jit import explain, to_static
from oarlock.nn import functional as F
from support.static_cases import assert_same, data, snapshot

WIDTH = 48
FIRST, LAST = map(int, os.environ.get("OARLOCK_GRAPH_SEEDS", "0:60").split(":"))


def bands_of(static):
    return str(explain(static)).count("in bands:")


def written(target, key, value):
    target[key] = value
    return target


def replaced(target, value):
    with paddle.no_grad():
        target[...] = value
    return target + 0


# Each takes two [rows, WIDTH] values, a weight, a bias, indices, and a tensor to overwrite.
ROW_BY_ROW = [
    lambda a, b, w, c, i, s: (a @ w).tanh(),
    lambda a, b, w, c, i, s: F.linear(a, w, c).sin(),
    lambda a, b, w, c, i, s: paddle.matmul(a, w, transpose_y=True).cos() * b,
    lambda a, b, w, c, i, s: (paddle.concat([a[:, :7], b[:, 7:]], 1) @ w.T).tanh(),
    lambda a, b, w, c, i, s: a * b.mean(1, keepdim=True) + c,
    lambda a, b, w, c, i, s: paddle.where(a > b, a, b[:, ::-1]),
    lambda a, b, w, c, i, s: written(a + 1, np.s_[:, ::2], b[:, 1::2]),
    lambda a, b, w, c, i, s: (a * 0.5).add_(b).tanh(),
    lambda a, b, w, c, i, s: (a.reshape([-1, 6, 8]) * c[:8]).flatten(1),
    lambda a, b, w, c, i, s: replaced(s, s * 0.5 + a) + b,
]
ACROSS_ROWS = [
    lambda a, b, w, c, i, s: a - b.mean(0),
    lambda a, b, w, c, i, s: a + b.sum(0) / 500,
    lambda a, b, w, c, i, s: a + b.sum() / 9000,
    lambda a, b, w, c, i, s: a[::-1] + b,
    lambda a, b, w, c, i, s: a * b[3],
    lambda a, b, w, c, i, s: a[i] + b[i],
    lambda a, b, w, c, i, s: (a @ paddle.matmul(a, b, transpose_x=True) / 900).tanh(),
    lambda a, b, w, c, i, s: written(a + 1, np.s_[1:], b[:-1]),
    lambda a, b, w, c, i, s: a.reshape([WIDTH, -1]).T + b,
    lambda a, b, w, c, i, s: a + s[::-1] + s[5],
    lambda a, b, w, c, i, s: replaced(s[::-1], a) + b,
    lambda a, b, w, c, i, s: replaced(s[:WIDTH], w)[0] + (a @ s[:WIDTH].clone()).tanh(),
    lambda a, b, w, c, i, s: F.softmax(a, 1) + b,
]


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_random_programs_agree_with_eager_mode(seed):
    rng = np.random.default_rng(seed)
    rows = [513, 640, 767][seed % 3]
    kinds = [ROW_BY_ROW[:3]] * 3 + [ACROSS_ROWS if u < 0.25 else ROW_BY_ROW for u in rng.random(14)]
    steps = [
        (kind[rng.integers(len(kind))], *rng.integers(n + 1, size=2))
        for n, kind in enumerate(kinds)
    ]
    order = paddle.to_tensor(rng.integers(rows, size=rows))

    def function(x, w, c, state):
        values = [x]
        for step, first, second in steps:
            values.append(step(values[first], values[second], w, c, order, state))
        loss = sum((value * value).mean() for value in values)
        return loss, values[seed % 17].detach(), *paddle.grad(loss, [x, w, c], allow_unused=True)

    def observe(function):
        state = data(0, rows, WIDTH)
        for call in range(4):
            w = (data(call, WIDTH, WIDTH) / 7).requires_grad_()
            x, c = data(call + 9, rows, WIDTH, grad=True), data(call, WIDTH, grad=True)
            yield snapshot([function(x, w, c, state), state])

    static = to_static(function, full_graph=True)
    assert_same(list(observe(static)), list(observe(function)))
    assert bands_of(static) > 0


def network(x, w):
    return (F.silu(x @ w) @ w).tanh() @ w


def step(x, w):
    return paddle.grad(network(x, w).square().mean(), w)[0]


@pytest.mark.parametrize("threads", [1, 2, 3, 64])
def test_the_bits_repeat_and_the_flag_fixes_them_for_any_threads(threads):
    x, w = data(0, 9001, WIDTH).astype("float32"), data(1, WIDTH, WIDTH).astype("float32")
    w.stop_gradient = False
    static, before = to_static(step), paddle.get_num_threads()
    try:
        paddle.set_flags({"FLAGS_cpu_deterministic": True})
        fixed = static(x, w)
        paddle.set_num_threads(threads)
        np.testing.assert_array_equal(static(x, w), fixed)
        paddle.set_flags({"FLAGS_cpu_deterministic": False})
        first = static(x, w)
        for _ in range(5):
            np.testing.assert_array_equal(static(x, w), first)
    finally:
        paddle.set_flags({"FLAGS_cpu_deterministic": False})
        paddle.set_num_threads(before)
    np.testing.assert_allclose(first, step(x, w), atol=1e-5 * float(first.abs().max()))
    assert bands_of(static) > 0


def test_inner_values_take_no_memory_of_their_own():
    x, w = data(0, 20_000, WIDTH), data(1, WIDTH, WIDTH)
    static = to_static(lambda x: network(x, w).sum(1))
    static(x)
    before = paddle.device.memory_stats()["allocated_bytes"]
    paddle.device.reset_max_memory_allocated()
    static(x)
    assert paddle.device.max_memory_allocated() - before < x.numpy().nbytes / 10


def test_a_bad_index_is_that_of_eager_mode_and_nothing_is_written():
    table, w, out = data(0, 50, WIDTH), data(1, WIDTH, WIDTH), data(2, 1000, WIDTH)
    static = to_static(lambda i: out.add_(network(table[i] * table[i + 1], w)), full_graph=True)
    good = np.arange(1000) % 49
    for _ in range(4):
        static(paddle.to_tensor(good))
    assert "index" in str(explain(static)).partition("in bands:")[2]
    kept, bad = out.numpy(), good.copy()
    bad[[400, 510]] = 77, 88
    with pytest.raises(IndexError, match="77"):
        static(paddle.to_tensor(bad))
    np.testing.assert_array_equal(out, kept)


def test_threads_share_one_program():
    w, xs = data(0, WIDTH, WIDTH) / 7, [data(i, 3000, WIDTH) for i in range(4)]
    static, results = to_static(lambda x: network(x, w)), {}
    static(xs[0])

    def run(i):
        results[i] = [static(xs[i]).numpy() for _ in range(10)]

    threads = [threading.Thread(target=run, args=[i]) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same([results[i] for i in range(4)], [[network(x, w).numpy()] * 10 for x in xs])
    assert bands_of(static) == 1


def test_a_sum_over_many_bands_stays_accurate(set_threads):
    set_threads(1)
    x, w = paddle.full([2_000_000, 4], 0.1), paddle.eye(4)
    static = to_static(lambda x: ((x @ w).abs() @ w).sum())
    assert static(x).item() == pytest.approx(800_000, rel=2e-6)
    assert bands_of(static) > 0
