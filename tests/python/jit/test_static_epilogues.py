"""Batch norms, residuals and activations that run in the kernel before them, with eager's bits."""

import inspect
import re

import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import explain, to_static
from oarlock.nn import functional as F
from support.static_cases import assert_identical, compiled

ACTIVATIONS = [F.relu, F.relu6, F.leaky_relu, F.hardswish, F.sigmoid, F.silu, F.gelu]
CONVOLUTIONS = {
    "winograd": lambda: nn.Conv2D(24, 24, 3, padding=1),
    "pointwise": lambda: nn.Conv2D(24, 83, 1),
    "strided": lambda: nn.Conv2D(24, 6, 3, 2, groups=2),
    "depthwise": lambda: nn.Conv2D(24, 24, 5, groups=24),
    "doubling": lambda: nn.Conv2DTranspose(24, 3, 2, 2),
}


def kernels_of(report):
    """Without those that make batch norm's statistics."""
    return re.findall(r" = (\w+)\(", re.sub(r"(?m)^ *\w+:\w+\[\d+\].*", "", str(report)))


def random_norm(channels):
    norm = nn.BatchNorm2D(channels)
    for tensor in norm.state_dict().values():
        tensor.set_value(paddle.rand([channels]) + 0.3)
    return norm


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("kind", CONVOLUTIONS)
@paddle.no_grad()
def test_a_block_is_one_kernel(kind, activation):
    conv, x = CONVOLUTIONS[kind](), paddle.randn([2, 24, 21, 22]) * 3
    conv.bias.set_value(paddle.randn(conv.bias.shape))
    skip = conv(x.flip([0]))
    norm = random_norm(skip.shape[1]).eval()
    report = compiled(lambda x, skip: activation(skip + norm(conv(x))), x, skip)
    assert kernels_of(report) == ["fused_conv"]


def used_twice(conv, x):
    y = conv(x)
    return F.relu(y) + y


def weight_written_between(conv, x):
    y = conv(x)
    conv.weight.neg_()
    y = F.relu(y)
    conv.weight.neg_()
    return y


def operand_written_between(conv, x):
    x = x * 2
    y = conv(x)
    x[0] = 0
    return F.relu(y), x


def result_written_between(conv, x):
    y = conv(x)
    y[0] = -1
    return F.relu(y)


@pytest.mark.parametrize(
    "function",
    [
        used_twice,
        weight_written_between,
        operand_written_between,
        result_written_between,
        lambda conv, x: F.relu(conv(x)[:, 1:]),
        lambda conv, x: F.relu(conv(x).transpose([0, 1, 3, 2])),
        lambda conv, x: conv(x) + x[0, 0],
        lambda conv, x: F.relu(conv(x).astype("float64")),
    ],
)
@paddle.no_grad()
def test_what_cannot_be_fused(function):
    conv, x = CONVOLUTIONS["winograd"](), paddle.randn([2, 24, 24, 24])
    static = to_static(lambda x: function(conv, x))
    assert_identical(static(x), function(conv, x))
    assert "fused_conv" not in kernels_of(explain(static))


@pytest.mark.parametrize("is_training", [True, False])
@pytest.mark.parametrize("activation", [F.relu, F.hardswish, F.silu])
def test_batch_norm_and_its_gradient_take_the_activation(activation, is_training):
    conv, norm = CONVOLUTIONS["pointwise"](), random_norm(83).train(is_training)
    x, g = paddle.randn([3, 24, 9, 10]), conv(paddle.randn([3, 24, 9, 10])).detach()

    def gradients(x):
        y = activation(norm(conv(x)))
        return y.detach(), *paddle.grad(y, [conv.weight, norm.weight, norm.bias], g)

    expected = ["conv", "fused_batch_norm", "fused_batch_norm_grad", "conv_weight_grad"]
    assert kernels_of(compiled(gradients, x)) == expected


def test_a_bias_that_changes_before_backward_is_not_read_again():
    conv, norm, x = CONVOLUTIONS["pointwise"](), random_norm(83), paddle.randn([3, 24, 9, 10])
    norm.bias.stop_gradient = True

    def gradients(x):
        y = F.relu(norm(conv(x)))
        norm.bias.neg_()
        (gradient,) = paddle.grad(y * y, conv.weight)
        norm.bias.neg_()
        return gradient

    static = to_static(gradients)
    assert_identical(static(x), gradients(x))
    assert "batch_norm_grad" in kernels_of(explain(static))


def test_a_loaded_program_gives_the_same_bits_once_it_is_compiled(tmp_path):
    net = nn.Sequential(CONVOLUTIONS["winograd"](), random_norm(24), nn.ReLU()).eval()
    paddle.jit.save(net, tmp_path / "net", [paddle.static.InputSpec([None, 24, 24, 24])])
    loaded, allocations = paddle.jit.load(tmp_path / "net"), []
    with paddle.no_grad():
        for batch in (2, 2, 2, 3, 2):
            x = paddle.randn([batch, 24, 24, 24])
            before = paddle.device.memory_stats()["allocations"]
            y = loaded(x)
            allocations.append(paddle.device.memory_stats()["allocations"] - before)
            assert_identical(y, net(x))
    assert allocations[2] < allocations[4]


def test_recording_rests_only_where_it_does_not_pay():
    def recorded_calls(size):
        calls, x = [], paddle.ones([size])
        static = to_static(lambda x: calls.append(paddle._C.is_recording()) or (x * 2 + 1).tanh())
        for _ in range(300):
            assert_identical(static(x), (x * 2 + 1).tanh())
        return sum(calls)

    assert 32 < recorded_calls(4) < 40
    assert recorded_calls(100_000) == 300


def test_a_resting_function_gets_its_keywords_and_notes_its_last_call(tmp_path):
    calls = []
    static = to_static(lambda x, *, by=1: calls.append(paddle._C.is_recording()) or x * by)
    for _ in range(40):
        static(paddle.ones([4]))
    assert static(paddle.ones([2, 3]), by=5).tolist() == [[5] * 3] * 2
    assert not calls[-1]
    paddle.jit.save(static, str(tmp_path / "scaled"))
    loaded = paddle.jit.load(str(tmp_path / "scaled"))
    assert loaded(paddle.ones([2, 3])).tolist() == [[5] * 3] * 2


def test_saving_is_no_call_to_note(tmp_path):
    static, x = to_static(lambda x, by=2: x * by), paddle.ones([5, 4])
    static(x, by=3)
    paddle.jit.save(static, str(tmp_path / "first"), [paddle.static.InputSpec([None, 4])])
    paddle.jit.save(static, str(tmp_path / "second"))
    assert paddle.jit.load(str(tmp_path / "second"))(x)[0, 0] == 3
    assert inspect.getfullargspec(static).args == ["x", "by"]
