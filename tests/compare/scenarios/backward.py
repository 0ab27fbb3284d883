"""`backward`: its arguments, its roots, and the freeing of the graph."""

import paddle

from . import attempt, constant, leaf, mentions, sample


def default_starting_gradient():
    for shape in [(), (1,), (2, 3), (0, 2)]:
        x = leaf(sample(*shape))
        (x * x).backward()
        yield f"rank {len(shape)}, {x.numpy().size} elements", x.grad


def given_starting_gradient():
    x, start = leaf([1, 2]), constant([3, 4])
    for turn in ("first", "second"):
        (x + 0).backward(start)
        yield turn, (x.grad, start)
    x.backward(grad_tensor=start, retain_graph=False)
    yield "on the leaf", (x.grad, start)


def starting_gradient_of_another_dtype():
    x = leaf([1, 2])
    (x * x).backward(constant([3, 4], "float32"))
    yield "gradient", x.grad


def bad_starting_gradient():
    y = leaf([1, 2]) * 2
    yield "shape", attempt(y.backward, constant([1, 2, 3]))
    yield "0-d", attempt(y.backward, constant(1))
    yield "list", attempt(y.backward, [1.0, 2.0])
    yield "number", attempt(y.backward, 1.0)


def several_roots():
    x = leaf([1, 2])
    paddle.autograd.backward([x * x, x.exp()], [None, constant([2, 3])])
    yield "list", x.grad
    paddle.autograd.backward(tensors=x * 5, grad_tensors=constant([1, -1]), retain_graph=False)
    yield "one", x.grad
    paddle.autograd.backward((x.sin(), x.sum()))
    yield "tuple", x.grad


def bad_roots():
    x = leaf([1, 2])
    y, z = x * 2, x * 3
    yield "none", attempt(paddle.autograd.backward, [])
    yield "repeated", attempt(paddle.autograd.backward, [y, y])
    yield "lengths", attempt(paddle.autograd.backward, [y, z], [constant([1, 1])])
    yield "number", attempt(paddle.autograd.backward, [y, 1.0])
    yield "retain_graph", attempt(paddle.autograd.backward, y, retain_graph=1)
    yield "gradient", x.grad


def create_graph():
    x = leaf([1, 2])
    yield "method", attempt((x**3).backward, create_graph=True)
    yield "function", attempt(paddle.autograd.backward, x**3, create_graph=True)


def roots_without_history():
    x, fixed = leaf([1, 2]), constant([1, 2])
    yield "alone", ((fixed * 2).backward(), fixed.grad)
    stopped = x * 7
    stopped.stop_gradient = True
    paddle.autograd.backward([fixed, stopped, x * 2])
    yield "among others", x.grad


def root_that_is_an_ancestor():
    for name, order in [("first", 1), ("last", -1)]:
        x = leaf([1, 2])
        inner = x * x
        roots, starts = [inner, inner.sin()], [constant([1, 10]), constant([2, 3])]
        paddle.autograd.backward(roots[::order], starts[::order])
        yield name, x.grad


def leaf_as_root():
    x = leaf([1, 2])
    x.backward()
    x.backward()
    yield "twice", x.grad
    paddle.autograd.backward([x, x * x])
    yield "with a descendant", x.grad


def shared_nodes():
    x = leaf(sample(2, 3))
    y = x
    for _ in range(30):  # 2 ** 30 paths, unless each node runs once.
        y = y.sin() * 0.6 + y * 0.5
    y.backward()
    yield "gradient", x.grad


def broadcast_and_promoted_operands():
    narrow, wide, scalar = leaf(sample(3, 1), "float32"), leaf(sample(2)), leaf(0.5, "float32")
    y = (narrow * wide + scalar).astype("float32")
    y.backward()
    yield "gradients", (y, narrow.grad, wide.grad, scalar.grad)


def stopped_in_the_middle():
    x = leaf([1, 2])
    before = x * 3
    before.stop_gradient = True
    (before * x + (x * 5).detach()).backward()
    yield "before use", x.grad
    x = leaf([1, 2])
    after = x * 3
    y = after * x
    after.stop_gradient = True
    y.backward()
    yield "after use", x.grad


def leaf_stopped_after_use():
    x, other = leaf([1, 2]), leaf([3, 4])
    y = x * other
    x.stop_gradient = True
    y.backward()
    yield "gradients", (x.grad, other.grad)


def recording_modes():
    x = leaf([1, 2])
    with paddle.no_grad():
        off = x * 2
        with paddle.enable_grad():
            on = x * 2
        on.backward()
    with paddle.set_grad_enabled(False):
        enabled = paddle.is_grad_enabled()
    yield "flags", (off.stop_gradient, on.stop_gradient, off.is_leaf, on.is_leaf, enabled)
    yield "gradient", x.grad


def retained_graph():
    x = leaf([1, 2])
    y = (x * x).exp()
    y.backward(retain_graph=True)
    y.backward()
    yield "twice", x.grad
    yield "third pass", attempt(y.backward)
    yield "remedy", mentions("retain_graph=True", y.backward)


def freed_graph():
    x = leaf([1, 2])
    y = x + x
    y.backward()
    yield "nothing was saved", attempt(y.backward)
    yield "through a new node", attempt((y * 2).backward)
    (x * 5).backward()
    yield "leaf", x.grad


def class_of_the_freed_graph_error():
    y = leaf([1, 2]).exp()
    y.backward()
    try:
        y.backward()
    except SystemError as error:
        yield "is a RuntimeError", isinstance(error, RuntimeError)


def autotune_window():
    paddle.incubate.autotune.set_config({"kernel": {"enable": True, "tuning_range": [1, 3]}})
    yield "flag", paddle.get_flags("FLAGS_use_autotune")["FLAGS_use_autotune"]
    x, weight = leaf(sample(2, 3, 6, 6), "float32"), leaf(sample(4, 3, 3, 3), "float32")
    for step in range(5):
        y = paddle.nn.functional.conv2d(x, weight).flatten(1)
        loss = (y @ y.T).mean()
        loss.backward()
        yield f"step {step}", (loss, x.grad, weight.grad)
    paddle.incubate.autotune.set_config({"kernel": {"enable": False}})
    yield "flag afterwards", paddle.get_flags("FLAGS_use_autotune")["FLAGS_use_autotune"]
