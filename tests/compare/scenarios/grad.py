"""`paddle.grad`."""

import numpy as np
import paddle

from . import attempt, constant, leaf, mentions, sample


def results():
    x, w = leaf([1, 2]), leaf([3, 4])
    y = x * w
    yield "one input", paddle.grad(y, x)
    yield "tuples", paddle.grad((y, x.exp()), (w, x), (constant([1, 10]), None))
    yield "keywords", paddle.grad(outputs=[y], inputs=[x], grad_outputs=constant([2, 3]))
    yield "leaves", (x.grad, w.grad)


def inputs_inside_the_graph():
    x = leaf([1, 2])
    middle = x * x
    y = middle.sin()
    yield "non-leaf", paddle.grad(y, [middle, x])
    yield "output", paddle.grad(y, y, constant([2, 3]))
    yield "output and leaf", attempt(paddle.grad, y, [y, x])
    yield "ancestor among the outputs", paddle.grad([y, middle], [middle, x])
    yield "leaf by itself", attempt(paddle.grad, x, x)


def recorded_results():
    x = leaf([1, 2])
    for create_graph in (False, True):
        for name, y in [("cube", x**3), ("linear", x * 2), ("sum", x + x)]:
            (slope,) = paddle.grad(y, x, create_graph=create_graph)
            yield f"{name} {create_graph}", (slope, slope.stop_gradient)


def bad_arguments():
    x = leaf([1, 2])
    y = x * 2
    calls = {
        "no outputs": {"outputs": []},
        "no inputs": {"inputs": []},
        "number as output": {"outputs": [1.0]},
        "array as input": {"inputs": np.ones(2)},
        "None as input": {"inputs": [None]},
        "retain_graph": {"retain_graph": 1},
        "create_graph": {"create_graph": 1},
        "allow_unused": {"allow_unused": None},
        "only_inputs": {"only_inputs": False},
        "count of grad_outputs": {"grad_outputs": [None, None]},
        "number in grad_outputs": {"grad_outputs": [1.0]},
        "number in no_grad_vars": {"no_grad_vars": [1.0]},
    }
    for name, changes in calls.items():
        yield name, attempt(paddle.grad, **{"outputs": y, "inputs": x} | changes)


def duplicates():
    x = leaf([1, 2])
    y = x * 2
    for name, arguments in [("inputs", (y, [x, x])), ("outputs", ([y, y], x))]:
        yield name, attempt(paddle.grad, *arguments)
        yield f"message for {name}", mentions("duplicate", paddle.grad, *arguments)


def unused_input():
    x, unused = leaf([1, 2]), leaf([3])
    y, elsewhere = x * 2, unused * 2
    yield "refused", attempt(paddle.grad, y, [x, unused])
    yield "remedy", mentions("allow_unused", paddle.grad, y, [x, unused])
    yield "allowed", paddle.grad(y, [unused, x, elsewhere], allow_unused=True)
    yield "constant output", attempt(paddle.grad, constant([1]) * 2, x, allow_unused=True)


def input_without_a_node():
    x, fixed = leaf([1, 2]), constant([3, 4])
    y = x * fixed
    yield "refused", attempt(paddle.grad, y, fixed)
    yield "allowed", attempt(paddle.grad, y, [x, fixed], allow_unused=True)


def no_grad_vars():
    x = leaf([1, 2])
    cut, kept = x * x, x.exp()
    y = cut * kept + cut
    for given in (cut, [cut], (cut,), {cut}):
        yield type(given).__name__, paddle.grad(y, x, no_grad_vars=given)
    yield "every path", paddle.grad(y, x, no_grad_vars=[cut, kept], allow_unused=True)
    yield "an input", attempt(paddle.grad, y, [x, cut], no_grad_vars=cut, allow_unused=True)
    yield "afterwards", paddle.grad(y, x)


def graph_stays_usable():
    x = leaf([1, 2])
    y = (x * x).exp()
    paddle.grad(y, x, retain_graph=False)
    yield "again", paddle.grad(y, x)
    y.backward()
    yield "backward", x.grad


def after_backward_freed_a_part():
    x, earlier, later = leaf([1, 2]), leaf([3, 4]), leaf([5, 6])
    side = earlier * 2
    freed = x * x
    freed.backward()
    yield "only through it", attempt(paddle.grad, freed, x)
    yield "also through it", attempt(paddle.grad, freed * x, x)
    yield "up to it", attempt(paddle.grad, freed * later, freed)
    yield "beside it, newer", attempt(paddle.grad, freed * later, later)
    yield "beside it, older", attempt(paddle.grad, freed * side, earlier)


def higher_orders():
    x = leaf(sample(3))
    y = (x * x).tanh() * x.sin()
    for order in (1, 2, 3):
        (y,) = paddle.grad(y, x, create_graph=order < 3)
        yield f"order {order}", y


def gradient_penalty():
    x, weight, bias = leaf(sample(4, 3)), leaf(sample(3, 2, seed=1)), leaf(sample(2))
    start = leaf(sample(4, 2, seed=2))
    (slope,) = paddle.grad((x @ weight + bias).tanh(), x, start, create_graph=True)
    (slope * slope).sum().backward()
    yield "gradients", (x.grad, weight.grad, bias.grad, start.grad)


def second_order_of_ops():
    functional = paddle.nn.functional
    image, heads = [1, 1, 3, 4], [1, 3, 2, 2]
    functions = {
        "conv2d": lambda x: functional.conv2d(x.reshape(image), x[:2, :2].reshape([1, 1, 2, 2])),
        "avg_pool2d": lambda x: functional.avg_pool2d(x.reshape(image), 2),
        "max_pool2d": lambda x: functional.max_pool2d(x.reshape(image), 2),
        "softmax": functional.softmax,
        "log_softmax": functional.log_softmax,
        "layer_norm": lambda x: functional.layer_norm(x, 4),
        "cross_entropy": lambda x: functional.cross_entropy(x, constant([0, 3, 1], "int64")),
        "attention": lambda x: functional.scaled_dot_product_attention(*[x.reshape(heads)] * 3),
        "gelu": functional.gelu,
        "silu": functional.silu,
        "sigmoid": functional.sigmoid,
        "erf": paddle.erf,
        "prod": paddle.prod,
        "logsumexp": paddle.logsumexp,
        "cumsum": paddle.cumsum,
        "divide": lambda x: x / (x[0] + 3),
    }

    def second(function):
        x = leaf(sample(3, 4), "float32")
        (slope,) = paddle.grad(function(x).sin(), x, create_graph=True)
        return paddle.grad(slope * slope, x)

    for name, function in functions.items():
        yield name, attempt(second, function)
