"""Methods of Tensor, and corners of sorting, selecting and sampling."""

import numpy as np
import paddle

from . import attempt, constant, leaf, sample

NAN, INF = float("nan"), float("inf")


def sorting():
    x = constant([1, NAN, -INF, 0, 3, INF])
    yield "NaN", (x.sort(), x.argsort(), x.argsort(descending=True), tuple(x.topk(3)))
    yield "fields", (x.topk(constant(2, "int64")).values, x.topk(2, largest=False).indices)
    yield "bad k", (attempt(x.topk, 0), attempt(x.topk, 7))
    yield "ties", constant([1, NAN, 0, 1]).topk(3).indices
    yield "long ties", constant([0, 1] * 20).argsort()
    yield "unsorted", constant([1, 3, 2, 5]).topk(3, sorted=False).values
    out = constant([0, 0]), constant([0, 0], "int64")
    paddle.topk(constant([1, 3, 2]), 2, out=out)
    yield "out", out


def unique():
    yield "NaN", paddle.unique(constant([NAN, 1, NAN]))
    yield "unsorted", paddle.unique(constant([3, 1, 3, 2]), sorted=False)
    yield "0-d", paddle.unique(leaf(1), True, True, True)


def closeness():
    x, y = constant([NAN, INF, INF, 1, 1e-9]), constant([NAN, INF, -INF, INF, 0])
    yield "special values", (x.isclose(y), x.isclose(y, equal_nan=True), x.allclose(x))
    yield "equal_all", (x.equal_all(x), x[1:].equal_all(x[1:]), x.equal_all(x[1:]))
    yield "other shape", attempt(x.isclose, y[:2])
    yield "NaN loses", (paddle.fmax(x, y[::-1]), paddle.fmin(x, y[::-1]), x[::4].nansum())


def gamma_functions():
    x = constant([-7.75, -1.5, -0.25, 1e-3, 250])
    yield "values", (x.lgamma(), x.digamma(), x.polygamma(1), x.polygamma(4))
    poles = constant([0, -2])
    yield "poles", (poles.lgamma(), poles.digamma(), poles.polygamma(1), poles.polygamma(2))


def sampling():
    yield "certain", (paddle.bernoulli(leaf([0, 1])), paddle.bernoulli(constant([0, 0]), 1.0))
    yield "no probability", attempt(paddle.bernoulli, constant([1.5]))
    yield "one category", paddle.multinomial(constant([[0, 2], [3, 0]]), 3, True)
    yield "too few", attempt(paddle.multinomial, constant([0, 1]), 2)


def tensors_as_sizes():
    x, one = constant(sample(3, 4)), constant([1], "int32")
    yield "slice", paddle.slice(x, [0, 1], [one, 0], constant([3, -1], "int64"))
    yield "roll", attempt(paddle.roll, x, one, 0)
    yield "reshape", x.reshape(paddle.shape(x)[::-1])


def output_size():
    yield "right", constant([1, 2]).repeat_interleave(2, output_size=4)
    yield "wrong", attempt(constant([1, 2]).repeat_interleave, 2, output_size=3)


def increment():
    x = constant([1], "int64")
    yield "in place", (paddle.increment(x, 1.7) is x, x)
    yield "two elements", attempt(paddle.increment, constant([1, 2]))
    yield "leaf", attempt(paddle.increment, leaf([1]))


def reshaping_in_place():
    x = leaf(sample(2, 3))
    y = x * x
    yield "itself", y.reshape_([3, 1, 2]) is y
    yield "shapes", (y.squeeze_(1).shape, y.unsqueeze_([0, 2]).shape, y.flatten_(1).shape)
    (y * constant(sample(1, 6))).sum().backward()
    yield "gradient", x.grad
    yield "leaf", attempt(x.reshape_, [6])


def data():
    x, new = leaf([1, 2]), constant([3, 4])
    old = x.data
    x.data = new
    new[0] = 9
    yield "shared", (x, old)
    (x * x).sum().backward()
    yield "gradient", x.grad
    x.data.add_(constant([1, 1]))
    yield "written", x
    x = leaf([1, 2])
    x.data = constant([[1, 2, 3]], "float32")
    yield "other shape", x


def conversion():
    x = leaf([1.5, 2])
    yield "dtype", (x.to("float32"), x.to(paddle.float16), x.to(dtype=np.float32))
    yield "device", (x.to("cpu"), x.to(paddle.CPUPlace(), "float32", True), x.cpu())
    yield "other", (x.to(constant([1], "float32")), x.to(other=x))
    yield "itself", (x.to("float64") is x, x.to(x.dtype) is x, x.to(x.dtype, copy=True) is x)
    yield "refused", (attempt(x.to), attempt(x.to, "gpu"), attempt(x.to, size=1), attempt(x.cuda))
    yield "kinds", (x.is_floating_point(), x.is_complex(), x.is_integer(), x.element_size())


def views():
    x = constant(sample(2, 2), "float32")
    yield "shape", (x.view([4]), x.view(1, 4), attempt(x.t().view, [4]))
    yield "bits", (x.view("int32"), x.view("uint8"), x.view("int64"))
    for name, function in {
        "shape": lambda y: y.view([4]),
        "t": paddle.t,
        "slice": lambda y: paddle.slice(y, [0], [0], [1]),
        "dtype": lambda y: y.view("int32"),
        "as_complex": paddle.as_complex,
        "diagonal": paddle.diagonal,
        "diag": paddle.diag,
        "expand_as": lambda y: y.expand_as(x),
        "broadcast_to": lambda y: y.broadcast_to([1, 2, 2]),
        "unstack": lambda y: y.unstack()[0],
    }.items():
        y = x.clone()
        function(y)[...] = 0
        yield f"write to {name}", y


def trainable():
    x = constant([1])
    x.trainable = True
    yield "plain tensor", x.stop_gradient


def refilling():
    x = leaf([1, 2])
    yield "leaf", attempt(lambda: x.normal_(3.0, 0.0))
    yield "exponential", attempt(lambda: x.exponential_().shape)
