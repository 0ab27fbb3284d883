"""Group and instance norm, the other batch norm layers, and dropout of channels."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn


def assert_standard(y, axes):
    np.testing.assert_allclose(y.numpy().mean(axes), 0, atol=1e-5)
    np.testing.assert_allclose(y.numpy().std(axes), 1, atol=1e-3)


def test_group_norm():
    layer, x = nn.GroupNorm(2, 6), paddle.randn([3, 6, 5]) * 4 + 9
    assert list(layer.state_dict()) == ["weight", "bias"]
    assert_standard(layer(x).reshape([3, 2, 15]), 2)
    assert nn.GroupNorm(2, 6, affine=False).parameters() == []


def test_group_norm_takes_epsilon_first_or_last():
    x, weight, bias = paddle.randn([3, 6, 5]), paddle.randn([6]), paddle.randn([6])
    assert F.group_norm(x, 2, weight, bias, 0.5).equal_all(F.group_norm(x, 2, 0.5, weight, bias))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_instance_norm_is_the_same_in_eval_mode(axes):
    layer, x = getattr(nn, f"InstanceNorm{axes}D")(3), paddle.randn([2, 3] + [9] * axes) * 4 + 9
    assert list(layer.state_dict()) == ["scale", "bias"]
    assert_standard(layer(x), tuple(range(2, 2 + axes)))
    assert layer(x).equal_all(layer.eval()(x))


def test_batch_norm_of_volumes():
    layer = nn.BatchNorm3D(3, momentum=0.0, data_format="NDHWC")
    x = paddle.randn([2, 4, 4, 4, 3]) + 9
    assert_standard(layer(x), (0, 1, 2, 3))
    assert_standard(layer.eval()(x), (0, 1, 2, 3))


@pytest.mark.parametrize(
    ("flag", "in_training", "in_eval"),
    [
        ("in_place", True, False),
        ("is_test", True, False),
        ("use_global_stats", False, False),
        ("trainable_statistics", True, True),
    ],
)
def test_when_the_legacy_batch_norm_uses_the_batch(flag, in_training, in_eval):
    x = paddle.to_tensor([[1.0], [3.0]])
    for mode, from_batch in (("train", in_training), ("eval", in_eval)):
        layer = getattr(nn.BatchNorm(1, "relu", epsilon=0, **{flag: True}), mode)()
        assert layer(x).flatten().tolist() == ([0, 1] if from_batch else [1, 3])
        assert layer._mean.item() == pytest.approx(0.2 if from_batch else 0)


def test_the_legacy_batch_norm_may_start_in_eval_mode():
    assert nn.BatchNorm(1).training and not nn.BatchNorm(1, is_test=True).training


@pytest.mark.parametrize("axes", [2, 3])
def test_whole_channels_are_dropped(axes):
    layer, x = getattr(nn, f"Dropout{axes}D")(0.5), paddle.ones([8, 8] + [2] * axes)
    assert set(layer(x).flatten(2).mean(2).flatten().tolist()) == {0, 2}
    assert layer.eval()(x).equal_all(x)


def test_a_zero_vector_normalises_to_zero():
    for dtype in ("float16", "float32"):
        assert F.normalize(paddle.zeros([1, 2], dtype)).tolist() == [[0, 0]]


def test_a_saved_program_takes_other_batch_sizes(tmp_path):
    model = nn.Sequential(
        nn.GroupNorm(2, 4), nn.PReLU(4), nn.BatchNorm(4, "hard_swish"), nn.InstanceNorm2D(4)
    ).eval()
    paddle.jit.save(model, str(tmp_path / "m"), [paddle.static.InputSpec([None, 4, 3, 3])])
    x = paddle.randn([7, 4, 3, 3])
    assert paddle.jit.load(str(tmp_path / "m"))(x).equal_all(model(x))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: F.group_norm(x, 2), ValueError, "3 channels do not make 2"),
        (lambda x: F.group_norm(x, 0), ValueError, "equal groups"),
        (lambda x: nn.GroupNorm(1, 4)(x), ValueError, "does not fit"),
        (lambda x: nn.GroupNorm(1, 3, data_format="CHW"), ValueError, "data_format"),
        (lambda x: F.instance_norm(x, use_input_stats=False), NotImplementedError, "running"),
        (lambda x: nn.InstanceNorm2D(3)(x), ValueError, "4 axes"),
        (lambda x: nn.BatchNorm(3, "nothing"), ValueError, "act must be"),
        (lambda x: F.dropout2d(x), ValueError, "4 axes"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(paddle.ones([2, 3, 4]))
