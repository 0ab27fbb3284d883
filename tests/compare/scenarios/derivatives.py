"""Jacobians, Hessians, and products with them."""

import paddle

from . import attempt, constant, leaf, sample


def _function(x, w):
    return (x * w).tanh() + x.sin() * w.sum()


def jacobian():
    x, w = leaf(sample(3)), leaf(sample(3, seed=1))
    y = _function(x, w)[:2]
    matrix = paddle.autograd.jacobian(y, x)
    yield "shape", list(matrix.shape)
    yield "whole", matrix[:]
    yield "parts", (matrix[0], matrix[:, 1], matrix[1, 2], matrix[-1, ::2], matrix[0:1, 1:])
    yield "arithmetic", (matrix + 1, matrix * matrix, matrix @ x, matrix.sum(), matrix.numpy())
    yield "two inputs", [each[:] for each in paddle.autograd.jacobian(y, (x, w))]
    yield "two outputs", [each[:] for each in paddle.autograd.jacobian((y, y * y), x)]
    blocks = paddle.autograd.jacobian([y, x * w], [x, w])
    yield "both", (type(blocks).__name__, [[each[:] for each in row] for row in blocks])
    yield "leaves", (x.grad, w.grad)


def jacobian_of_numbers():
    x, number = leaf(sample(3)), leaf(0.5)
    yield "0-d output", paddle.autograd.jacobian((x * x).sum(), x)[:]
    yield "0-d input", paddle.autograd.jacobian(x * number, number)[:]


def batched_jacobian():
    x, weight = leaf(sample(4, 3)), constant(sample(3, 2, seed=1))
    y = (x @ weight).tanh()
    matrix = paddle.autograd.jacobian(y, x, batch_axis=0)
    yield "shape", list(matrix.shape)
    yield "whole", matrix[:]
    yield "parts", (matrix[:, 0, 1], matrix[:, 1], matrix[2], matrix[1:3, :, 0])
    yield "one output per sample", paddle.autograd.jacobian(y[:, 0], x, batch_axis=0)[:]


def jacobian_in_a_loss():
    x, weight = leaf(sample(4, 3)), leaf(sample(3, 2, seed=1))
    slopes = paddle.autograd.jacobian((x @ weight).tanh(), x, batch_axis=0)[:, 0, 1]
    (slopes * slopes).sum().backward()
    yield "gradients", (x.grad, weight.grad)


def jacobian_of_an_unused_input():
    x, unused = leaf(sample(3)), leaf(sample(2))
    yield "whole", attempt(lambda: paddle.autograd.jacobian(x * x, unused)[:])


def bad_jacobians():
    x, cube = leaf(sample(2, 3)), leaf(sample(2, 2, 2))
    yield "matrix", attempt(lambda: paddle.autograd.jacobian(x * x, x)[:])
    yield "batch of matrices", attempt(lambda: paddle.autograd.jacobian(cube * 2, cube, 0)[:])
    yield "batch_axis", attempt(lambda: paddle.autograd.jacobian(x * x, x, 1)[:])
    yield "row out of range", attempt(lambda: paddle.autograd.jacobian(x * x, x, 0)[:, 3])


def hessian():
    x, w = leaf(sample(3)), leaf(sample(3, seed=1))
    y = _function(x, w).sum()
    matrix = paddle.autograd.hessian(y, x)
    yield "shape", list(matrix.shape)
    yield "whole", matrix[:]
    yield "parts", (matrix[0], matrix[1, 1])
    yield "blocks", [[each[:] for each in row] for row in paddle.autograd.hessian(y, (x, w))]
    yield "of a vector", attempt(lambda: paddle.autograd.hessian(x * x, x)[:])
    yield "of a linear function", attempt(lambda: paddle.autograd.hessian((x * 2).sum(), x)[:])


def batched_hessian():
    x, weight = leaf(sample(4, 3)), constant(sample(3, 1, seed=1))
    y = (x @ weight).tanh()
    yield "column", attempt(lambda: paddle.autograd.hessian(y, x, batch_axis=0)[:])
    yield "vector", attempt(lambda: paddle.autograd.hessian(y[:, 0], x, batch_axis=0)[:])


def _products(product):
    x, w = leaf(sample(2, 3)), leaf(sample(2, 3, seed=1))
    u, v = constant(sample(2, 3, seed=2)), constant(sample(2, 3, seed=3))
    yield "default direction", product(paddle.tanh, x)
    yield "given direction", product(paddle.tanh, x, v)
    yield "input that stops gradients", product(paddle.tanh, u, v)
    yield "lists", product(lambda a, b: [a * b, _function(a, b)], [x, w], [u, v])
    yield "tuples", product(func=lambda a, b: (a * b, a.sin()), xs=(x, w), v=(u, v))
    yield "two inputs", product(_function, [x, w])
    yield "two outputs", product(lambda a: (a * a, a.sin()), x)
    yield "one tensor twice", product(_function, [x, x])
    yield "unused input", attempt(product, lambda a, b: a * a, [x, w])
    yield "direction of another shape", attempt(product, paddle.tanh, x, v[0])
    yield "leaves", (x.grad, w.grad, u.stop_gradient)
    result = product(paddle.tanh, x, v)[1]
    yield "stop_gradient", result.stop_gradient
    yield "differentiated", attempt(paddle.grad, result, x)


def vjp():
    yield from _products(paddle.incubate.autograd.vjp)


def jvp():
    yield from _products(paddle.incubate.autograd.jvp)


def batched_jacobian_of_one_value():
    x = leaf(sample(2, 3))
    y = (x * x).sum(1)
    yield "third index", attempt(lambda: paddle.autograd.jacobian(y, x, batch_axis=0)[:, 0, 1])
    yield (
        "other batch size",
        attempt(lambda: paddle.autograd.jacobian(y[:1], x, batch_axis=0).shape),
    )
