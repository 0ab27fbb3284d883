"""Batch norm: the running statistics, accuracy far from zero, the layers, and bad input."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.nn import functional as F
from op_table.rows.nn.windows import normalise
from op_table.samples import assert_close, channels_last, row_major


def test_layer_tracks_the_biased_variance_and_uses_it_in_eval_mode():
    layer = nn.BatchNorm2D(3, momentum=0.8)
    array = np.random.default_rng(0).normal(2, 3, (4, 3, 2, 2)).astype("float32")
    x = paddle.to_tensor(array)
    assert_close(layer(x).numpy(), normalise(array), "float32", "training")
    mean, variance = 0.2 * array.mean((0, 2, 3)), 0.8 + 0.2 * array.var((0, 2, 3))
    layer.eval()
    assert_close(layer(x).numpy(), normalise(array, 1, 0, mean, variance), "float32", "eval")
    assert_close(layer._mean.numpy(), mean, "float32", "mean")
    assert_close(layer._variance.numpy(), variance, "float32", "variance")


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("use_global_stats", [False, True])
def test_use_global_stats_overrides_training(training, use_global_stats):
    mean, variance = paddle.zeros([1]), paddle.ones([1])
    x = paddle.to_tensor([[0.0], [4.0]])
    y = F.batch_norm(x, mean, variance, training=training, use_global_stats=use_global_stats)
    got = [*y.flatten().tolist(), float(mean), float(variance)]
    assert got == pytest.approx([0, 4, 0, 1] if use_global_stats else [-1, 1, 0.2, 1.3], 1e-4)


@pytest.mark.parametrize("layout", [row_major, channels_last])
@pytest.mark.parametrize(("dtype", "offset"), [("float32", 1e4), ("float64", 1e11)])
def test_variance_far_from_zero(layout, dtype, offset):
    noise = np.random.default_rng(0).normal(size=(50, 5, 40, 40))
    array = (noise + offset).astype(dtype)
    mean, variance = paddle.zeros([5], dtype), paddle.ones([5], dtype)
    F.batch_norm(layout(paddle, array, dtype), mean, variance, training=True, momentum=0)
    assert_close(variance.numpy(), (array - offset).astype(float).var((0, 2, 3)), dtype, "variance")


def test_nan_stays_in_its_channel():
    layer = nn.BatchNorm1D(2)
    y = layer(paddle.to_tensor([[1, 1], [np.nan, 3]]))
    np.testing.assert_allclose(y.numpy(), [[np.nan, -1], [np.nan, 1]], 1e-4)
    assert np.isnan(layer._variance.numpy()).tolist() == [True, False]


@pytest.mark.parametrize("rows", [0, 1])
def test_a_batch_without_spread_passes_through(rows):
    layer, x = nn.BatchNorm1D(3), paddle.rand([rows, 3])
    assert layer(x).tolist() == x.tolist()
    assert (layer._mean.tolist(), layer._variance.tolist()) == ([0] * 3, [1] * 3)


def test_statistics_may_move_before_backward():
    layer = nn.BatchNorm1D(1, epsilon=0)
    x = paddle.to_tensor([[1.0], [5.0]], stop_gradient=False)
    layer.eval()
    y = layer(x)
    layer.train()
    (y + layer(x) + layer(x)).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), [[1], [1]], 1e-6)
    assert layer._mean.grad is None


def test_half_input_with_float32_parameters():
    layer = nn.BatchNorm1D(3, data_format="NLC")
    x = paddle.rand([4, 5, 3]).astype("float16")
    y = layer(x)
    y.sum().backward()
    assert (y.dtype, layer.bias.grad.dtype) == (paddle.float16, paddle.float32)
    assert layer.bias.grad.tolist() == [20] * 3
    want = normalise(x.numpy().astype(float).reshape(20, 3)).reshape(4, 5, 3)
    assert_close(y.numpy(), want, "float16", "y")


def test_state_has_paddles_keys_and_names():
    layer = nn.BatchNorm2D(3)
    state = [(k, v.name.split(".")[1], v.trainable) for k, v in layer.state_dict().items()]
    assert state == [
        ("weight", "w_0", True),
        ("bias", "b_0", True),
        ("_mean", "w_1", False),
        ("_variance", "w_2", False),
    ]
    bare = nn.BatchNorm1D(3, weight_attr=False, bias_attr=False, name="norm")
    assert [p.name for p in bare.parameters()] == ["norm_mean", "norm_variance"]


def test_bad_arguments():
    x, three = paddle.ones([2, 3]), paddle.ones([3])
    for training in (False, True):
        with pytest.raises(ValueError, match=r"batch_norm.*running_var \[4\].*\[2, 3\]"):
            F.batch_norm(x, three, paddle.ones([4]), training=training)
        with pytest.raises(ValueError, match="weight is float64"):
            F.batch_norm(x, three, three, three.astype("float64"), training=training)
        with pytest.raises(ValueError, match="channel axis"):
            F.batch_norm(three, three, three, training=training)
    with pytest.raises(ValueError, match="epsilon"):
        F.batch_norm(x, three, three, epsilon=-1)
    with pytest.raises(ValueError, match="CN"):
        F.batch_norm(x, three, three, data_format="CN")
    with pytest.raises(ValueError, match=r"4 axes, got \[2, 3\]"):
        nn.BatchNorm2D(3)(x)
