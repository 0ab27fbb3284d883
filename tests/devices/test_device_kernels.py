"""Sizes and values at which a kernel takes another path, or the vendor's takes over."""

import itertools

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from device_cases import DEVICE, IS_THOROUGH, counting, on_both, values, with_gradients
from op_table import REAL

FLOATS = ["float32", "float64", "float16", "bfloat16"] if IS_THOROUGH else ["float32"]
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-30, 88, -104, 1e30, -1e30, np.inf, -np.inf, np.nan]
OF_ONE = [
    "abs",
    "sign",
    "sqrt",
    "exp",
    "log",
    "tanh",
    "sigmoid",
    "erf",
    "floor",
    "round",
    "reciprocal",
    "rsqrt",
    "log1p",
]
ACTIVATIONS = ["relu", "silu", "gelu", "mish", "softplus", "elu", "hardswish", "leaky_relu"]


def assert_same_specials(function):
    with paddle.device.device_guard("cpu"):
        expected = function().numpy()
    np.testing.assert_allclose(function().numpy(), expected, rtol=1e-5, atol=1e-37)


@pytest.mark.parametrize("name", OF_ONE + ACTIVATIONS)
def test_functions_of_special_values(name):
    function = getattr(F if name in ACTIVATIONS else paddle, name)
    assert_same_specials(lambda: function(paddle.to_tensor(SPECIAL)))


@pytest.mark.parametrize(
    "name", ["maximum", "minimum", "pow", "floor_divide", "remainder", "divide"]
)
def test_pairs_of_special_values(name):
    function = getattr(paddle, name)
    assert_same_specials(
        lambda: function(paddle.to_tensor(SPECIAL)[:, None], paddle.to_tensor(SPECIAL))
    )


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin", "argsort"])
def test_nan_wins_and_ties_keep_their_order(name):
    rows = [
        [1, np.nan, 5, np.nan],
        [2, 7, 7, 2],
        [-np.inf] * 4,
        [np.inf] * 4,
        [0.0, -0.0, -0.0, 0.0],
    ]
    assert_same_specials(lambda: getattr(paddle, name)(paddle.to_tensor(rows), axis=1))


def test_casts_give_the_cpus_bits():
    numbers = [
        *SPECIAL,
        65519.9,
        65520,
        6e-8,
        2.9e-8,
        1 + 2**-11 + 2**-40,
        255,
        256,
        -129,
        2**31,
        2**63,
    ]
    pairs = (
        itertools.permutations(sorted(REAL), 2)
        if IS_THOROUGH
        else [("float64", to) for to in sorted(REAL)]
    )
    for source, target in pairs:
        x = paddle.to_tensor(numbers, "float64", "cpu").astype(source)
        got, expected = (
            y.astype(target).cpu().astype("float64").numpy() for y in (x.to(DEVICE), x)
        )
        np.testing.assert_array_equal(got, expected, f"{source} to {target}")


@pytest.mark.parametrize("dtype", FLOATS)
def test_wide_loads_with_rows_numbers_and_offsets(dtype):
    def sums():
        x, row = values(301, 256, dtype=dtype), values(256, dtype=dtype)
        flat = x.flatten()
        return (
            x + row,
            x + row[:1],
            x + values(301, 1, dtype=dtype),
            x * 2,
            flat[1:-3] + flat[4:],
            x > row,
        )

    on_both(sums)


def test_many_strided_axes():
    on_both(lambda: values(*[2] * 9).transpose([8, 0, 7, 1, 6, 2, 5, 3, 4]) + values(*[2] * 9))


@pytest.mark.parametrize("shape", [(300_001,), (3, 70_000), (70_000, 3), (40, 50, 60)])
def test_long_reductions_and_scans(shape):
    def reduced():
        x = values(*shape)
        axes = range(len(shape))
        return [
            x.sum(),
            *(f(x, axis) for axis in axes for f in (paddle.mean, paddle.argmax, paddle.cumsum)),
        ]

    on_both(reduced)


def test_a_norm_whose_squares_overflow_or_vanish():
    x = paddle.to_tensor([[3e200, 4e200], [3e-200, 4e-200], [3, 4]], "float64")
    np.testing.assert_allclose(x.norm(axis=1).numpy(), [5e200, 5e-200, 5], rtol=1e-14)


@pytest.mark.parametrize(("shape", "axis"), [((5, 3001), 1), ((3, 7, 2000), 1), ((700, 3), 0)])
def test_softmax_of_long_and_inner_lines(shape, axis):
    on_both(lambda: with_gradients(lambda x: F.softmax(x, axis), values(*shape, grad=True)))


@pytest.mark.parametrize("shape", [(5000,), (3, 1500), (2, 1025)])
def test_long_sorts_are_stable(shape):
    on_both(lambda: [values(*shape).round().argsort(descending=way) for way in (False, True)])


def test_repeated_indices_add_in_the_cpus_order_and_the_last_write_wins():
    def scattered():
        ids = paddle.to_tensor(np.random.default_rng(0).integers(7, size=6000))
        table = values(7, 5, grad=True)
        written = paddle.zeros([7, 5])
        written[ids] = values(6000, 5)
        return [*with_gradients(lambda w: F.embedding(ids, w), table), written]

    with paddle.device.device_guard("cpu"):
        expected = scattered()
    for got, want in zip(scattered(), expected, strict=True):
        np.testing.assert_array_equal(got.numpy(), want.numpy())


DRAWS = {
    "rand": lambda: paddle.rand([1001]),
    "uniform": lambda: paddle.uniform([33], "float64", -3, 5),
    "randn": lambda: paddle.randn([1001]),
    "randn of doubles": lambda: paddle.randn([45], "float64"),
    "randint": lambda: paddle.randint(-(2**62), 2**62 + 5, [99]),
    "randperm": lambda: paddle.randperm(50),
    "dropout": lambda: with_gradients(lambda x: F.dropout(x, 0.3), values(1001, grad=True)),
    "multinomial": lambda: paddle.multinomial(values(3, 9).abs(), 4),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_gives_the_cpus_draws(name):
    assert all(y.place == paddle.device.set_device(DEVICE) for y in on_both(DRAWS[name]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_large_products_go_to_the_vendor(dtype):
    def products():
        x = values(2, 260, 520, dtype=dtype, grad=True)
        weight, bias = values(520, 264, dtype=dtype, grad=True), values(264, dtype=dtype, grad=True)
        batch = values(2, 500, 1040, dtype=dtype)[:, :, ::2]
        return [
            *with_gradients(F.linear, x, weight, bias),
            paddle.matmul(x, batch, transpose_y=True),
        ]

    with counting() as counted:
        on_both(products)
    assert counted["vendor_launches"] == (4 if DEVICE.startswith("gpu") or "16" not in dtype else 0)


def test_a_large_product_of_integers():
    on_both(lambda: (values(800, 70) * 99).astype("int32") @ (values(70, 700) * 99).astype("int32"))


def test_the_second_derivative_of_max_pooling():
    def slope(x):
        return paddle.grad(F.max_pool2d(x, 3, 2, 1).square().sum(), x, create_graph=True)[0]

    on_both(lambda: with_gradients(slope, values(2, 3, 7, 6, grad=True)))


CONVOLUTIONS = [
    (F.conv1d, (4, 8, 50), (16, 8, 3), {"stride": 2, "padding": 1}),
    (F.conv2d, (4, 8, 20, 21), (16, 4, 3, 3), {"groups": 2, "dilation": 2}),
    (F.conv2d, (4, 1, 12, 12), (8, 1, 3, 3), {"padding": 1}),
    (F.conv2d, (2, 8, 9, 9), (8, 8, 2, 2), {"padding": [0, 1, 2, 0]}),
    (F.conv3d, (2, 8, 5, 6, 7), (8, 8, 3, 3, 3), {"padding": 1}),
]


@pytest.mark.parametrize(
    "flag", [None, "FLAGS_cudnn_deterministic", "FLAGS_cudnn_exhaustive_search"]
)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("conv", "shape", "weight", "options"), CONVOLUTIONS)
def test_convolutions(conv, shape, weight, options, dtype, flag):
    if flag:
        paddle.set_flags({flag: True})

    def both_passes():
        inputs = [values(*each, dtype=dtype, grad=True) for each in (shape, weight, weight[:1])]
        return with_gradients(lambda *xs: conv(*xs, **options), *inputs)

    with counting() as counted:
        first = on_both(both_passes)
    if DEVICE.startswith("gpu") and not isinstance(options.get("padding"), list):
        # With channels last, cuDNN has only some of the three passes in float64.
        assert counted["vendor_launches"] in ((1, 2, 3) if dtype == "float64" else (3,))
    if flag == "FLAGS_cudnn_deterministic":
        assert all(
            np.array_equal(x.numpy(), y.numpy()) for x, y in zip(first, both_passes(), strict=True)
        )


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
def test_attention_with_shared_keys(dtype, is_causal):
    def both_passes():
        inputs = [
            values(2, 70, heads, 32, dtype=dtype, grad=True, seed=i)
            for i, heads in enumerate((4, 2, 2))
        ]
        return with_gradients(
            lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=is_causal), *inputs
        )

    with counting() as counted:
        on_both(both_passes)
    is_for_cudnn = DEVICE.startswith("gpu") and "16" in dtype and not is_causal
    assert counted["vendor_launches"] == int(is_for_cudnn)


OPTIMIZERS = {
    "SGD": {"weight_decay": 0.1},
    "Momentum": {"use_nesterov": True, "grad_clip": paddle.nn.ClipGradByGlobalNorm(0.5)},
    "Adam": {"amsgrad": True},
    "AdamW": {"weight_decay": 0.1},
    "Adagrad": {"weight_decay": paddle.regularizer.L1Decay(0.1)},
    "Adadelta": {},
    "Adamax": {},
    "RMSProp": {"centered": True, "momentum": 0.5},
    "Lamb": {},
    "NAdam": {"momentum_decay": 0.5},
    "RAdam": {},
    "ASGD": {"batch_num": 2},
    "Rprop": {},
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers(name):
    def train():
        weights = [paddle.create_parameter([size], "float32") for size in (5, 5000)]
        optimizer = getattr(paddle.optimizer, name)(0.1, parameters=weights, **OPTIMIZERS[name])
        for _ in range(7 if name == "RAdam" else 3):  # Its first five steps are plain ones.
            sum(((w - 1) * (w - 1)).sum() for w in weights).backward()
            optimizer.step()
            optimizer.clear_grad()
        return weights

    with counting() as counted:
        on_both(train)
    assert counted["downloads"] == 2  # Only those of the comparison.


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("multi_precision", [False, True])
def test_clipped_and_sparse_steps_in_16_bits(dtype, multi_precision):
    def train():
        table, bias = (paddle.nn.Parameter(paddle.ones([4, 3], dtype)) for _ in range(2))
        options = {"grad_clip": paddle.nn.ClipGradByGlobalNorm(1), "lazy_mode": True}
        options["multi_precision"] = multi_precision
        optimizer = paddle.optimizer.Adam(0.25, parameters=[table, bias], **options)
        for _ in range(2):
            (
                F.embedding(paddle.to_tensor([2, 0, 2]), table, sparse=True).sum() + bias.sum()
            ).backward()
            optimizer.step()
            optimizer.clear_grad()
        assert table[:, 0].astype("float32").tolist() == [0.5, 1, 0.5, 1]
        return table, bias

    on_both(train)


def test_lbfgs():
    def solve():
        x = paddle.create_parameter([40], "float64")
        scales = paddle.linspace(1, 3, 40, "float64")
        optimizer = paddle.optimizer.LBFGS(
            parameters=[x], max_iter=4, line_search_fn="strong_wolfe"
        )

        def closure():
            optimizer.clear_grad()
            loss = (scales * (x - 1) * (x - 1)).sum()
            loss.backward()
            return loss

        optimizer.step(closure)
        return x

    on_both(solve)
