"""Reductions along an axis, at the zeros and ties that finite differences cannot check."""

import math

import oarlock as paddle


def leaf(*values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def test_a_product_has_two_derivatives_at_zeros():
    x, factors = leaf(5, 7), leaf(0, 2, 0, 0, 3)
    y = paddle.put_along_axis(x, paddle.to_tensor([0, 0, 1, 1, 1]), factors, 0, "mul")
    (first,) = paddle.grad(y, factors, create_graph=True)
    assert first.tolist() == [10, 0, 0, 0, 0]
    assert paddle.grad(first[2], factors)[0].tolist() == [0, 0, 0, 21, 0]
    assert paddle.grad(first[1], factors)[0].tolist() == [5, 0, 0, 0, 0]


def test_equal_extremes_share_the_gradient_among_those_that_count():
    for include_self, own, share in [(True, 1 / 3, 1 / 3), (False, 0, 1 / 2)]:
        x, values = leaf(2, 9), leaf(2, 2, 1)
        y = paddle.put_along_axis(x, paddle.zeros([3], "int64"), values, 0, "amax", include_self)
        assert [g.tolist() for g in paddle.grad(y, [x, values])] == [[own, 1], [share, share, 0]]


def test_nan_is_the_extreme_wherever_it_comes():
    at, values = paddle.to_tensor([0, 0, 1]), leaf(math.nan, 5, 5)
    for reduce in ("amax", "amin"):
        assert paddle.scatter_reduce(leaf(1, math.nan), 0, at, values, reduce).isnan().all()
