"""Biases and activations that run with a matrix product, and sums that run with a chain."""

import re

import numpy as np
import pytest

import oarlock as paddle
from oarlock.jit import explain, to_static
from oarlock.nn import functional as F
from support.static_cases import assert_identical, both_modes, compiled, data

FLOATS = ["float32", "float64"]
HALVES = ["float16", "bfloat16"]


def operands(dtype, *shapes):
    return [data(i, *shape).astype(dtype) for i, shape in enumerate(shapes)]


# Tiles, dots, a ragged panel, several slices of the sums, several strips, and a split by columns.
SIDES = [(8, 32, 64), (1, 300, 40), (50, 600, 2), (37, 700, 21), (600, 9, 200), (4, 300, 900)]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("m", "k", "n"), SIDES)
@pytest.mark.parametrize("transposed", [False, True])
def test_product_bias_and_activation_are_one_kernel(
    set_threads, threads, dtype, m, k, n, transposed
):
    set_threads(threads)
    x, w, b = operands(dtype, [m, k], [n, k] if transposed else [k, n], [n])
    report = compiled(
        lambda x, w, b: F.gelu(paddle.matmul(x, w, transpose_y=transposed) + b), x, w, b
    )
    assert report.kernels == 1
    assert " linear(" in str(report)
    assert " add(" not in str(report)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w, b: F.relu(b + x @ w),
        lambda x, w, b: F.linear(x, w, b).tanh(),
        lambda x, w, b: F.sigmoid(F.linear(x, w) + b.reshape([1, 1, -1])),
        lambda x, w, b: x + F.linear(x, w, b),
        lambda x, w, b: (y := x @ w) * F.sigmoid(y + b),
        lambda x, w, b: F.relu(F.linear(x, w, b).reshape([-1, 20])),
        lambda x, w, b: F.relu(F.linear(x.transpose([1, 0, 2]), w, b)),
        lambda x, w, b: F.relu(F.linear(x[0, 0], w, b)),
        lambda x, w, b: F.relu(F.linear(x, w, w[:, 0])),
        lambda x, w, b: F.relu(F.linear(x[..., :0], w[:0], b)),
        lambda x, w, b: x @ w + w[:, 0],
        lambda x, w, b: x @ w + x[..., :1],
        lambda x, w, b: x @ w[0] + b[:1],
    ],
)
def test_other_chains_run_with_their_product(function):
    assert compiled(function, *operands("float32", [33, 40, 40], [40, 40], [40])).kernels == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w, b: (y := x @ w, y + b),
        lambda x, w, b: (y := F.linear(x, w, b), F.relu(y)),
        lambda x, w, b: F.relu(F.linear(x, w, b)[:20]),
        lambda x, w, b: (y := x @ w) + y[0],
        lambda x, w, b: (y := x @ w) + y.T,
        lambda x, w, b: (x @ w).T + b,
        lambda x, w, b: x @ w + b.astype("float64"),
        lambda x, w, b: (x @ w).astype("float64"),
        lambda x, w, b: x @ w > b,
        lambda x, w, b: F.linear(x, w, b).tanh_(),
    ],
)
def test_a_product_that_is_needed_as_it_is_stays(function):
    assert compiled(function, *operands("float32", [40, 40], [40, 40], [40])).kernels > 1


def test_a_product_reads_all_of_an_operand_that_its_chain_replaces():
    def function(x, w):
        w = w * 2
        w.add_(x @ w)
        kept = w + 0
        return paddle.assign(F.relu(x @ kept), kept)

    compiled(function, *operands("float64", [400, 400], [400, 400]))


@pytest.mark.parametrize("dtype", HALVES)
def test_a_16_bit_product_is_rounded_before_its_bias_is_added(dtype):
    compiled(lambda x, w, b: F.gelu(x @ w + b), *operands(dtype, [9, 40], [40, 33], [33]))


def test_a_library_product_gets_its_bias_and_activation():
    arguments = operands("float32", [1024, 1024], [1024, 1024], [1024])
    assert compiled(lambda x, w, b: F.relu(x @ w + b), *arguments).kernels == 1


@pytest.mark.parametrize(("flag", "value"), [("use_autotune", True), ("use_stride_kernel", False)])
def test_a_compiled_product_obeys_flags_that_change_later(flag, value):
    x, w, b = (x.round() for x in operands("float32", [50, 40], [30, 40], [30]))  # Exact sums.
    static = to_static(lambda x, w, b: F.relu(x @ w.T + b))
    want = static(x, w, b)
    before = paddle.get_flags(f"FLAGS_{flag}")
    paddle.set_flags({f"FLAGS_{flag}": value})
    try:
        for _ in range(3):
            assert_identical(static(x, w, b), want)
            (data(0, grad=True) * 2).sum().backward()  # Tuning counts backward passes.
    finally:
        paddle.set_flags(before)


SUMS = [
    ([7], None),
    ([300, 101], None),
    ([5000, 3], -1),
    ([3, 9000], -1),
    ([4, 30, 50], [1, 2]),
    ([64, 256], 0),
    ([20000, 3], 0),
    ([130, 4097], 0),
    ([12, 64, 200], [0, 1]),
    ([900, 3, 2], 1),
    ([3, 140, 70], 1),
]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", FLOATS + HALVES)
@pytest.mark.parametrize(("shape", "axis"), SUMS)
def test_a_sum_ends_a_chain(set_threads, threads, dtype, shape, axis):
    set_threads(threads)
    for function in (
        lambda x, row: (x * row).tanh().sum(axis),
        lambda x, row: (y := x - row, y.mean(axis, keepdim=True)),
    ):
        assert compiled(function, *operands(dtype, shape, shape[-1:])).kernels == 1


@pytest.mark.parametrize(
    ("function", "kernels"),
    [
        (lambda x: (x * 2).transpose([0, 2, 1]).sum([0, 2]), 1),
        (lambda x: (x * 2).reshape([-1, 10]).sum(0), 1),
        (lambda x: (x[::2, 1:] * x[1::2, :1]).mean(), 1),
        (lambda x: ((y := x * 2).exp(), y.sum()), 1),
        (lambda x: (x * 2).sum([0, 2]), 2),
        (lambda x: (x * 2)[1:].sum(), 2),
        (lambda x: (x * 2).transpose([2, 1, 0]).sum(1), 2),
        (lambda x: (x > 0).sum(), 2),
        (lambda x: (x * 2)[:0].sum(0), 2),
    ],
)
def test_sums_of_views(function, kernels):
    assert compiled(function, *operands("float32", [10, 20, 30])).kernels == kernels


def test_the_terms_of_a_sum_take_no_memory():
    x, y = operands("float32", [1 << 20], [1 << 20])
    static = to_static(lambda x, y: ((x - y) ** 2).mean())
    paddle.device.reset_peak_memory()
    before = paddle.device.memory_stats()["allocated_bytes"]
    static(x, y)
    assert paddle.device.memory_stats()["peak_allocated_bytes"] - before < 1 << 16


def test_a_sum_passes_products_but_no_write_to_its_terms():
    def passing(x, w):
        y = x.tanh()
        return y @ w, y.T @ x, y.sum(0)

    def waiting(x, w):
        y = x.tanh()
        y[0] = w[0]
        return y.sum(0)

    arguments = operands("float32", [40, 30], [30, 30])
    assert compiled(passing, *arguments).kernels == 3
    assert compiled(waiting, *arguments).kernels == 3


@both_modes
def test_an_error_stops_between_fused_kernels(full_graph):
    def function(x, ids, before, after):
        before.add_(F.relu(x @ x + x[0]))
        y = x.exp()
        picked = paddle.gather(x, ids + 1)
        after.add_(y.sum(0))
        return picked

    static = to_static(function, full_graph=full_graph)
    x, before, after = paddle.ones([9, 9]), paddle.zeros([9, 9]), paddle.zeros([9])
    for _ in range(4):
        static(x, paddle.to_tensor([0]), before, after)
    want = before + 10, after.clone()
    with pytest.raises((IndexError, ValueError), match="101"):
        static(x, paddle.to_tensor([100]), before, after)
    assert_identical((before, after), want)


def pooled_and_gradients(pool):
    def function(x, bias):
        x, bias = x.detach(), bias.detach()
        x.stop_gradient = bias.stop_gradient = False
        y = pool(F.relu(x + bias))
        return (y.detach(), *paddle.grad(y, [x, bias], y.detach().sign() * 2 + 1))

    return function


def pooled_twice(x, bias):
    x = x.detach()
    x.stop_gradient = False
    y = F.max_pool2d(F.relu(x), 2)
    return F.max_pool2d(y.detach(), 2), paddle.grad(y, x)[0]


def relu_sizes(report):
    return set(re.findall(r"\[([\d, ]+)\] = relu(?:_grad)?\(", str(report)))


def images(dtype, channels_last):
    """Whole numbers, which sum exactly in any order, with ties, dead windows and a NaN."""
    x = np.random.default_rng(0).integers(-4, 3, (2, 6, 6, 3)).astype("float32")
    x[0, :3, :3, 0], x[1, 2, 2, 1] = -1, np.nan
    x = paddle.to_tensor(x).astype(dtype).transpose([0, 3, 1, 2])
    return x if channels_last else x.contiguous(), paddle.zeros([3, 1, 1], dtype)


@pytest.mark.parametrize("dtype", FLOATS + HALVES)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("window", [(2,), (3, 2, 1)])
def test_relu_runs_after_the_pooling_that_follows_it(window, channels_last, dtype):
    function = pooled_and_gradients(lambda x: F.max_pool2d(x, *window))
    assert relu_sizes(compiled(function, *images(dtype, channels_last))) == {"2, 3, 3, 3"}


@pytest.mark.parametrize(
    "function",
    [
        lambda x, b: tuple(F.max_pool2d(F.relu(x), 2, return_mask=True)),
        lambda x, b: (y := F.relu(x), F.max_pool2d(y, 2)),
        lambda x, b: F.max_pool2d(y := F.relu(x), 2) + y.mean(),
        lambda x, b: F.max_pool2d(F.relu(x)[..., 1:], 2),
        lambda x, b: F.max_pool2d(F.relu(x), 2, 2, 2),
        pooled_and_gradients(lambda x: F.max_pool2d(x, 2).scale_(-1)),
        pooled_and_gradients(lambda x: F.max_pool2d(x, 2) + x[..., :3, :3]),
        pooled_and_gradients(lambda x: F.max_pool2d(F.max_pool2d(x, 2, 1), 2)),
        pooled_twice,
    ],
)
def test_pooling_first_changes_no_result(function):
    compiled(function, *images("float32", False))


def several_sums(x, row, column):
    y = (x * row + column).tanh()
    total = (y * y).mean()
    z = y * x
    return total, z.sum(-1), (z + y).flatten(0, -2).sum(0), z.mean(-1), z * 2


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(701, 1000), (37, 1500, 5), (70, 4096), (60, 5000)])
def test_a_large_chain_goes_on_after_its_sums(shape, dtype, set_threads):
    arguments = operands(dtype, shape, shape[-1:], (*shape[:-1], 1))
    static, want = to_static(several_sums), several_sums(*arguments)
    set_threads(1)
    alone = static(*arguments)
    for got, expected in zip(alone, want, strict=True):
        scale = expected.abs().max().item()
        np.testing.assert_allclose(got, expected, atol=20 * scale * np.finfo(dtype).eps, rtol=0)
    set_threads(5)
    assert_identical(static(*arguments), alone)
    if len(shape) == 2:
        assert (explain(static).kernels == 1) == (shape[-1] <= 4096)


def test_a_sum_is_complete_before_it_is_read_and_its_terms_before_they_change():
    def function(x):
        y = x * 2
        centred = y - y.mean()
        total = centred.sum(0)
        return total, centred.scale_(3), (centred * centred).sum(1)

    (x,) = operands("float64", (600, 600))
    for got, want in zip(to_static(function)(x), function(x), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-9)


COMPOSITES = {
    "celu": lambda x, y: F.celu(x, 1.5),
    "group_norm": lambda x, y: F.group_norm(x, 2, weight=y[0, :, 0], bias=y[1, :, 0]),
    "kl_div": lambda x, y: F.kl_div(x, y.abs(), "none"),
    "lerp": lambda x, y: paddle.lerp(x, y, y[0, 0]),
    "logit": lambda x, y: paddle.logit(x.sigmoid(), 0.2),
    "nansum": lambda x, y: x.nansum(-1),
    "mse_loss": lambda x, y: F.mse_loss(x, y),
    "smooth_l1_loss": lambda x, y: F.smooth_l1_loss(x, y),
}


@pytest.mark.parametrize("name", COMPOSITES)
def test_a_large_composite_is_fused_in_eager_mode(name):
    def results():
        x, y = (t.detach() for t in operands("float64", (8, 6, 700), (8, 6, 700)))
        x.stop_gradient = y.stop_gradient = False
        before = paddle.device.memory_stats()["allocations"]
        with paddle.no_grad():
            COMPOSITES[name](x, y)
        allocations = paddle.device.memory_stats()["allocations"] - before
        z = COMPOSITES[name](x, y)
        (slope,) = paddle.grad(z * z, x, create_graph=True)
        return allocations, z, slope, *paddle.grad((slope * y).sum(), [x, y])

    fewer, *fused = results()
    with paddle.profiler.Profiler(on_trace_ready=lambda _: None):  # It sees each op.
        more, *plain = results()
    assert fewer < more
    for got, want in zip(fused, plain, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-11)


FUSED_RULES = {
    "binary_cross_entropy": lambda x, y: F.binary_cross_entropy(x.sigmoid(), y.detach().sigmoid()),
    "hardtanh": lambda x, y: F.hardtanh(x),
    "hypot": lambda x, y: paddle.hypot(x, y[0]),
    "logistic_loss": lambda x, y: F.binary_cross_entropy_with_logits(x, y.detach().sigmoid()),
    "logit": lambda x, y: paddle.logit(x.sigmoid()),
    "prelu": lambda x, y: F.prelu(x, y[0, :, 0], "NCL"),
}


@pytest.mark.parametrize("name", FUSED_RULES)
def test_a_large_gradient_is_fused_in_eager_mode(name):
    def results():
        x, y = (t.detach() for t in operands("float64", (8, 6, 700), (8, 6, 700)))
        x.stop_gradient = y.stop_gradient = False
        z = (FUSED_RULES[name](x, y) ** 2 + x * y).sum()
        before = paddle.device.memory_stats()["allocations"]
        first = paddle.grad(z, [x, y], retain_graph=True)
        allocations = paddle.device.memory_stats()["allocations"] - before
        by_x, by_y = paddle.grad(z, [x, y], create_graph=True)
        return allocations, *first, *paddle.grad((by_x * y + by_y * x).sum(), [x, y])

    fewer, *fused = results()
    with paddle.profiler.Profiler(on_trace_ready=lambda _: None):
        more, *plain = results()
    assert fewer < more
    for got, want in zip(fused, plain, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("dtype", FLOATS + HALVES)
def test_a_product_that_is_added_at_once_is_still_rounded(dtype):
    def function(x, y, z):
        twice, kept = x * z, y * z
        return (x * y + z) * (z + y * x) + (twice + twice), kept + x, kept

    compiled(function, *operands(dtype, (9, 37), (37,), (9, 1)))
