"""What the passes make of a program, which must give the same values up to rounding."""

import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from support import exported_cases as cases
from support.exported import assert_same_outputs, predictor_of
from support.exported_cases import fixed

IMAGE = [2, 4, 4, 4]
W, B, K = fixed(4, 4, 1, 1), fixed(4), fixed(4, 4, 3, 3)
DOUBLING = fixed(4, 1, 2, 2)
PER_CHANNEL, PER_COLUMN, ONE = fixed(1, 4, 1, 1), fixed(1, 1, 1, 4), fixed(1)


def norm(x, **options):
    return F.batch_norm(x, B, B.abs(), B, B, **options)


def used_twice(x):
    y = F.conv2d(x, W)
    return y * 2 + y


def written_between(x):
    y = x + 0.5
    gate = F.sigmoid(y)
    y[0] = 1.0
    return y * gate


def reshaped_before_its_last_use(x):
    y = F.conv2d(x, W)
    flat = y.flatten()
    return y + x.tanh() * y, flat


def excited(x):
    y = F.conv2d(x, W)
    return y + y * F.sigmoid(y.mean([2, 3], keepdim=True))


def attention(q, k, mask=0):
    return F.softmax(q.matmul(k, transpose_y=True) / 2 + mask).matmul(k)


FUNCTIONS = {
    "norm": (lambda x: norm(F.conv2d(x, K, B) * ONE + ONE), "conv2d"),
    "channels last": (
        lambda x: norm(F.conv2d(x, W, data_format="NHWC"), data_format="NHWC"),
        "conv2d",
    ),
    "norm across": (lambda x: norm(F.conv2d(x, W), data_format="NHWC"), "conv2d batch_norm"),
    "transposed": (lambda x: norm(F.conv2d_transpose(x, K, B)), "conv2d_transpose"),
    "per channel": (lambda x: 3 - F.conv2d(x, W) * PER_CHANNEL, "conv2d"),
    "per column": (lambda x: F.conv2d(x, W) * PER_COLUMN, "conv2d multiply"),
    "shared weight": (lambda x: F.conv2d(F.relu(F.conv2d(x, W) * 2), W), "fused.conv conv2d"),
    "used twice": (used_twice, "conv2d multiply fused.add"),
    "into the next": (
        lambda x: F.conv2d(F.relu(F.conv2d(x, W)) * ONE + ONE, K),
        "fused.conv conv2d",
    ),
    "padding": (
        lambda x: F.conv2d(F.relu(F.conv2d(x, W)) * 2 + 1, K, padding=1),
        "fused.conv conv2d",
    ),
    "residual": (lambda x: F.silu(x + F.conv2d(x, K, B, padding=1)) * 2, "fused.conv"),
    "residual that broadcasts": (
        lambda x: F.leaky_relu(F.conv2d(x, K, B) + x.mean([2, 3], keepdim=True), 0.3) - 1,
        "mean fused.conv",
    ),
    "two activations": (lambda x: F.relu6(F.gelu(F.conv2d(x, W)) * 9), "fused.conv relu6"),
    "doubling": (
        lambda x: F.sigmoid(F.conv2d_transpose(x, DOUBLING, ONE, 2)),
        "fused.conv",
    ),
    "activated channels last": (
        lambda x: F.hardswish(F.conv2d(x, W, data_format="NHWC")),
        "fused.conv",
    ),
    "excited": (excited, "conv2d mean sigmoid fused.gated_residual"),
    "linear": (lambda x: (x.matmul(W.reshape([4, 4])) + B) * B, "linear"),
    "constants": (lambda x: x + paddle.arange(4.0).sin() * B, "add"),
    "infinite": (lambda x: F.conv2d(x, W) * float("inf"), "conv2d multiply"),
    "dead": (lambda x: (x.exp().sum(), x.tanh())[1], "tanh"),
    "hardswish": (lambda x: x * F.relu6(x + 3) / 6, "hardswish"),
    "nearly hardswish": (lambda x: x * F.relu6(x + 2) / 6, "add relu6 multiply divide"),
    "gates": (lambda x: x * F.hardsigmoid(x) + F.sigmoid(x) * x, "hardswish silu add"),
    "attention": (lambda x: attention(x, x.flip([1]), B), "flip fused.attention"),
    "attention that broadcasts": (
        lambda x: attention(x, x[0], B),
        "operator.getitem fused.attention",
    ),
}
NAMES = {"operator.add": "add", "operator.mul": "multiply", "operator.truediv": "divide"}


def calls_of(function, prefix, format):
    paddle.jit.save(function, prefix, [InputSpec([None, *IMAGE[1:]])], format=format)
    x, predictor = fixed(*IMAGE) * 4, predictor_of(prefix)
    assert_same_outputs(cases.flat(predictor.run([x])), cases.flat(function(x)))
    return [NAMES.get(call, call) for call in predictor._program.calls]


@pytest.mark.parametrize("format", ["paddle", "oarlock"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_calls_that_remain(tmp_path, name, format):
    function, calls = FUNCTIONS[name]
    assert calls_of(function, tmp_path / "net", format) == calls.split()


@pytest.mark.parametrize("format", ["paddle", "oarlock"])
def test_no_pattern_reaches_across_a_write(tmp_path, format):
    assert "silu" not in calls_of(written_between, tmp_path / "net", format)


@pytest.mark.parametrize("format", ["paddle", "oarlock"])
def test_a_result_is_not_written_over_what_another_shows(tmp_path, format):
    assert "fused.add" in calls_of(reshaped_before_its_last_use, tmp_path / "net", format)


@pytest.mark.parametrize("release", ["2.6", "3.3"])
def test_paddles_exports_are_fused(exports, release):
    def calls(name, optimizes=True):
        return predictor_of(exports[release] / name, optimizes)._program.calls

    assert calls("written_out") == ["fused.layer_norm", "hardswish", "silu"]
    assert calls("attention").count("fused.attention") == 2
    assert "batch_norm" in calls("classifier", optimizes=False)
    assert "batch_norm" not in calls("classifier")


def test_a_vast_constant_is_not_made_while_loading(tmp_path):
    def function(x):
        return paddle.static.nn.cond(x.sum() > 99, lambda: paddle.ones([3000, 3000]).sum(), x.sum)

    paddle.jit.save(function, tmp_path / "net", [InputSpec([2])], format="paddle")
    before = paddle._C.memory_stats()["allocated_bytes"]
    predictor = predictor_of(tmp_path / "net")
    assert paddle._C.memory_stats()["allocated_bytes"] - before < 1e6
    assert predictor.run([paddle.full([2], 50.0)])[0] == 9e6


def test_a_program_with_state_keeps_it(tmp_path):
    class Counter(nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", paddle.zeros([]))

        def forward(self, x):
            return x.add_(self.calls.add_(1) * 2)

    paddle.jit.save(Counter(), tmp_path / "net", [InputSpec([])])
    predictor, x = predictor_of(tmp_path / "net"), paddle.zeros([])
    assert [predictor.run([x])[0].item() for _ in range(3)] == [2, 4, 6]
