"""Dense gradients of leaves: adding up, clearing, and complex values."""

import paddle

from . import attempt, constant, leaf, sample


def passes_add_up():
    x, unused = leaf([1, 2]), leaf([3])
    yield "at first", x.grad
    for turn in range(3):
        (x * x).backward()
        yield f"pass {turn}", (x.grad, unused.grad)
    (unused * 2).backward()
    yield "not reached", x.grad
    yield "stop_gradient", x.grad.stop_gradient


def leaves_do_not_share_a_gradient():
    x, y = leaf([1, 2]), leaf([3, 4])
    (x + y).backward()
    (x * 5).backward()
    yield "gradients", (x.grad, y.grad)


def held_gradient():
    x = leaf([1, 2])
    (x * x).backward()
    held = x.grad
    (x * x).backward()
    yield "after another pass", held
    x.clear_gradient()
    yield "after clearing", held


def written_gradient():
    x = leaf([1, 2])
    (x * x).backward()
    with paddle.no_grad():
        x.grad.scale_(10.0)
    (x * x).backward()
    yield "scaled", x.grad
    x.grad = constant([7, 8])
    (x * x).backward()
    yield "assigned", x.grad


def clearing():
    ways = {
        "clear_gradient": lambda x: x.clear_gradient(),
        "clear_grad": lambda x: x.clear_grad(),
        "without zeros": lambda x: x.clear_gradient(False),
        "assigning None": lambda x: setattr(x, "grad", None),
    }
    for name, clear in ways.items():
        x = leaf([1, 2])
        clear(x)
        yield f"{name}, too early", x.grad
        (x * x).backward()
        clear(x)
        yield name, x.grad
        (x * 3).backward()
        (x * 4).backward()
        yield f"{name}, then two passes", x.grad


def cleared_gradient_is_replaced():
    x = leaf([1, 2])
    (x * x).backward()
    x.clear_gradient()
    with paddle.no_grad():
        x.grad.add_(constant([100, 100]))
    yield "written", x.grad
    (x * 3).backward()
    yield "next pass", x.grad


def clearing_by_layer_and_optimizer():
    layer = paddle.nn.Linear(2, 1)
    optimizer = paddle.optimizer.SGD(parameters=layer.parameters())
    for name, clear in [("layer", layer.clear_gradients), ("optimizer", optimizer.clear_grad)]:
        for options in ({}, {"set_to_zero": False}):
            layer(paddle.ones([3, 2])).backward()
            clear(**options)
            yield f"{name} {len(options)}", (layer.weight.grad, layer.bias.grad)


def real_input_of_a_complex_result():
    for real, complex_ in [("float32", "complex64"), ("float64", "complex128")]:
        x, z = leaf([1, 2], real), leaf([1 + 2j, 3 - 1j], complex_)
        (x * z).backward(constant([1j, 2 + 1j], complex_))
        yield real, (x.grad, z.grad)
    x = leaf([1, 2], "float32")
    yield "mixed widths", attempt(paddle.grad, x * constant([1 + 2j, 3j], "complex128"), x)
    yield "cast", paddle.grad(x.astype("complex64"), x, constant([2 + 1j, 3j], "complex64"))
    yield "Python number", attempt(paddle.grad, x * (2 + 3j), x)


def real_loss_of_complex_leaves():
    z = leaf(sample(2, 3) + 1j * sample(2, 3, seed=1), "complex128")
    w = leaf(sample(3, 2, seed=2) + 1j * sample(3, 2, seed=3), "complex128")
    y = z @ w
    (y.abs().sum() + (y * y.conj()).real().sum() + y.imag().sum()).backward()
    yield "gradients", (z.grad, w.grad)
