"""A tensor that needs a gradient, given where a number is usual."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.nn import functional as F


def learned(value):
    return paddle.to_tensor(value, "float64", stop_gradient=False)


@pytest.mark.parametrize(
    ("name", "sign"), [("add", 1), ("add_", 1), ("subtract", -1), ("subtract_", -1)]
)
def test_alpha_gets_its_gradient(name, sign):
    alpha, y = learned(1.0), paddle.to_tensor([2, 3], "float64")
    getattr(paddle.zeros_like(y), name)(y, alpha=alpha).sum().backward()
    assert alpha.grad.item() == 5 * sign


def test_the_scale_of_attention_gets_its_gradient():
    x = paddle.to_tensor(np.random.default_rng(0).normal(size=(1, 3, 2, 4)))

    def loss(scale):
        return F.scaled_dot_product_attention(x, x, x, scale=scale).square().sum()

    scale = learned([0.5])
    loss(scale).backward()
    assert loss(scale).item() == pytest.approx(loss(0.5).item())
    slope = (loss(0.5 + 1e-6) - loss(0.5 - 1e-6)).item() / 2e-6
    assert scale.grad.item() == pytest.approx(slope)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, number: x.fill_(number),
        lambda x, number: paddle.norm(x, number),
        lambda x, number: F.smooth_l1_loss(x, x * 3, delta=number, is_huber=False),
    ],
)
def test_a_gradient_that_would_be_lost_is_refused(call):
    number = learned([2.0])
    with pytest.raises(ValueError, match="needs a gradient"):
        call(paddle.ones([2]), number)
    expected = call(paddle.ones([2]), 2.0).tolist()
    assert call(paddle.ones([2]), number.detach()).tolist() == expected
    with paddle.no_grad():
        assert call(paddle.ones([2]), number).tolist() == expected
