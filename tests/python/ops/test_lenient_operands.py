"""Unusual operands that Paddle accepts. The expected values are Paddle's."""

import pytest

import oarlock as paddle
from oarlock.nn import functional as F


@pytest.mark.parametrize("convolve", [F.conv2d, F.conv2d_transpose])
def test_a_bias_broadcasts_and_promotes(convolve):
    x, weight = paddle.ones([1, 2, 1, 1]), paddle.ones([2, 2, 1, 1])
    bias = paddle.to_tensor([3.0], "float64", stop_gradient=False)
    y = convolve(x, weight, bias)
    y.sum().backward()
    assert (y.dtype, y.flatten().tolist(), bias.grad.tolist()) == (paddle.float64, [5, 5], [2])
    with pytest.raises(ValueError, match="does not fit"):
        convolve(x, weight, paddle.ones([3]))


def test_instance_norm_leaves_running_statistics_alone():
    x, mean, variance = paddle.randn([2, 2, 3]), paddle.full([2], 3.0), paddle.full([2], 2.0)
    assert F.instance_norm(x, mean, variance).tolist() == F.instance_norm(x).tolist()
    assert (mean.tolist(), variance.tolist()) == ([3, 3], [2, 2])


def test_variance_of_integers():
    x = paddle.to_tensor([[1, 2, 4], [3, 9, 20]], "int32")
    assert (x.var(1).dtype, x.var(1).tolist()) == (paddle.int32, [2, 75])
    assert x.std(1).tolist() == pytest.approx([2**0.5, 75**0.5])
    with pytest.raises(ValueError, match="does not fit int32"):
        (x * 100_000).var()


def test_none_stands_for_a_default_but_not_for_an_axis():
    x = paddle.to_tensor([[[[-1.0, 2.0]]]])
    assert F.leaky_relu(x, None).tolist() == F.leaky_relu(x).tolist()
    assert F.zeropad2d(x, [1, 0, 0, 0], data_format=None).tolist() == [[[[0, -1, 2]]]]
    with pytest.raises(TypeError, match="axis"):
        paddle.argsort(x, axis=None)
    with pytest.raises(TypeError, match="reduction"):
        F.l1_loss(x, x, reduction=None)


def test_none_is_no_bound_and_leaves_a_variance_unbiased():
    x = paddle.to_tensor([1.0, 3.0])
    assert x.var(unbiased=None).item() == 2
    with pytest.raises(TypeError, match="max"):
        F.hardtanh(x, max=None)
