"""Gradient hooks, reduce hooks, final hooks, `retain_grads`, and the order that they reveal."""

import warnings

import paddle

from . import attempt, constant, leaf, mentions


def _watch(log, **tensors):
    for name, tensor in tensors.items():
        tensor.register_hook(lambda _, name=name: log.append(name))


def _fail(*_):
    raise KeyError("from the hook")


def hook_sees_the_sum_of_one_pass():
    x, other, seen = leaf([1, 2]), leaf([3, 4]), []
    x.register_hook(lambda grad: seen.append((grad.clone(), x.grad is None)))
    for _ in range(2):
        ((x + other) * 2 + x * x).backward()
    yield "seen", seen
    yield "gradients", (x.grad, other.grad)


def chain():
    for name in ("leaf", "non-leaf"):
        x, other = leaf([1, 2]), leaf([3, 4])
        hooked = x if name == "leaf" else x * 3
        for hook in (lambda grad: grad + 1, lambda grad: None, lambda grad: grad * 10):
            hooked.register_hook(hook)
        (hooked + other).backward()
        yield name, (x.grad, other.grad)


def hook_on_a_root():
    x = leaf([1, 2])
    y = x * x
    y.register_hook(lambda grad: grad * 10)
    y.backward(constant([1, 2]))
    yield "gradient", x.grad


def hook_on_one_of_several_outputs():
    x, seen = leaf([1, 2, 3, 4]), []
    used, unused = x.split(2)
    used.register_hook(lambda grad: grad * 10)
    unused.register_hook(seen.append)
    used.backward()
    yield "gradient", x.grad
    yield "of the unused one", seen


def hook_and_a_later_write():
    x, seen = leaf([1, 2]), []
    y = x * 2
    y.register_hook(seen.append)
    y.scale_(5.0)
    y.backward()
    yield "seen", (seen, x.grad)


def dtype_seen_by_a_hook():
    x, seen = leaf([1, 2], "float32"), []
    middle = x * 2
    middle.register_hook(seen.append)
    (middle * constant([3, 4])).backward()
    yield "seen", seen


def removal():
    x = leaf([1, 2])
    handle = x.register_hook(lambda grad: grad * 10)
    x.register_hook(lambda grad: grad + 1)
    yield "first", handle.remove()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield "second", (handle.remove(), [each.category.__name__ for each in caught])
    (x * x).backward()
    yield "gradient", x.grad


def bad_hooks():
    def backward_with(hook):
        x = leaf([1, 2])
        x.register_hook(hook)
        (x * x).backward()
        return x.grad

    yield "stop_gradient", attempt(constant([1]).register_hook, print)
    yield "another dtype", attempt(backward_with, lambda grad: grad.astype("float32"))
    yield "another shape", attempt(backward_with, lambda grad: grad[:1])
    yield "raises", attempt(backward_with, _fail)
    yield "message", mentions("from the hook", backward_with, _fail)
    yield "afterwards", backward_with(lambda grad: grad * 2)


def hooks_under_grad():
    x, log = leaf([1, 2]), []
    middle = x * x
    _watch(log, x=x, middle=middle)
    x._register_backward_hook(lambda: log.append("reduce"))
    middle.register_hook(lambda grad: grad * 10)
    y = middle.sin()
    yield "to the leaf", (paddle.grad(y, x), log)
    log.clear()
    yield "to the hooked tensor", (paddle.grad(y, middle), log)


def unneeded_nodes_do_not_run():
    x, w, log = leaf([1, 2]), leaf([3, 4]), []
    left, deep = x * 2, w * 2
    right = deep * 2
    _watch(log, left=left, deep=deep, right=right)
    yield "log", (paddle.grad(left * right, x), log)


def hook_under_create_graph():
    x = leaf([1, 2])
    middle = x * x
    middle.register_hook(lambda grad: grad * x)
    (slope,) = paddle.grad(middle * 2, x, create_graph=True)
    yield "slope", slope
    yield "curvature", paddle.grad(slope, x)


def backward_inside_a_hook():
    x, side = leaf([1, 2]), leaf([5])
    inner, y = side * side, x * 2
    y.register_hook(lambda _: inner.backward())
    (y * x).backward()
    yield "gradients", (x.grad, side.grad)


def order():
    x, y, log = leaf([1]), leaf([2]), []
    _watch(log, x=x, y=y)
    (x + y).backward()
    yield "two leaves", log
    log.clear()
    first, second = x * 2, y * 2
    _watch(log, first=first, second=second)
    (first + second).backward()
    yield "two branches", log


def order_along_a_chain():
    x, log = leaf([1]), []
    for layer in range(3):
        weight = leaf([2])
        x = x * weight
        _watch(log, **{f"output {layer}": x})
        weight._register_backward_hook(lambda layer=layer: log.append(f"weight {layer}"))
    x.backward()
    yield "log", log


def order_flag():
    yield "accepted", attempt(paddle.set_flags, {"FLAGS_use_accuracy_compatible_kernel": True})
    x = leaf([1, 2])
    (x * x + x.sin()).backward()
    yield "gradient", x.grad


def reduce_hooks():
    x, log = leaf([1, 2]), []
    x._register_backward_hook(lambda: log.append(x.grad.clone()))
    x._register_backward_hook(lambda: log.append("second"))
    _watch(log, hook=x)
    for _ in range(2):
        (x * x + x).backward()
    yield "log", log
    yield "non-leaf", attempt((x * 2)._register_backward_hook, print)
    yield "stop_gradient", attempt(constant([1])._register_backward_hook, print)


def final_hooks():
    add = paddle.base.core.eager._add_backward_final_hook
    x, log = leaf([1, 2]), []
    add(lambda: log.append(x.grad.clone()))
    add(lambda: log.append("second"))
    x.register_hook(lambda _: add(lambda: log.append("queued by a hook")) and None)
    (x * x).backward()
    yield "backward", log
    log.clear()
    w = leaf([3])
    (w * w).backward()
    yield "forgotten", log
    add(lambda: log.append("grad"))
    paddle.grad(w * w, w)
    yield "grad", log


def final_hook_and_a_failed_pass():
    x, log = leaf([1, 2]), []
    y = x.exp()
    y.backward()
    paddle.base.core.eager._add_backward_final_hook(lambda: log.append("ran"))
    yield "failure", (attempt(y.backward), log)
    (x * x).backward()
    yield "next pass", log


def retain_grads():
    x = leaf([1, 2])
    kept, dropped = x * 2, x * 3
    kept.retain_grads()
    x.retain_grads()
    y = kept * dropped
    yield "before", kept.grad
    y.backward(retain_graph=True)
    yield "first pass", (kept.grad, dropped.grad, x.grad)
    y.backward(constant([10, 10]), retain_graph=True)
    yield "second pass", (kept.grad, x.grad)
    paddle.grad(y, x, constant([100, 100]))
    yield "grad", kept.grad


def retain_grads_among_hooks():
    x = leaf([1, 2])
    y = x * 2
    y.register_hook(lambda grad: grad * 10)
    y.retain_grads()
    y.register_hook(lambda grad: grad * 7)
    (y * 3).backward()
    yield "gradients", (y.grad, x.grad)


def retain_grads_under_no_grad():
    y = leaf([1, 2]) * 2
    with paddle.no_grad():
        y.retain_grads()
    (y * 3).backward()
    yield "gradient", y.grad
