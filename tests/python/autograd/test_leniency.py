"""What Paddle accepts beyond the strict rules of backward."""

import pytest

import oarlock as paddle


def leaf(*values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def test_one_number_starts_an_output_of_one_element_in_any_shape():
    x, seed = leaf(1, 2), paddle.full([1], 3, "float64")
    paddle.autograd.backward(x.sum(), seed)
    assert x.grad.tolist() == paddle.grad(x.sum(), x, seed)[0].tolist() == [3, 3]
    with pytest.raises(ValueError, match="starting gradient"):
        paddle.grad(x * 2, x, seed)


def test_an_unused_output_has_a_gradient_of_zeros():
    x = leaf(1, 2, 3)
    used, unused = x.split([1, 2])
    assert paddle.grad(used * 2, unused)[0].tolist() == [0, 0]
    unused.retain_grads()
    unused.register_hook(lambda gradient: gradient + 5)
    used.backward()
    assert (unused.grad.tolist(), x.grad.tolist()) == ([0, 0], [1, 5, 5])
