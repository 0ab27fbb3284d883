"""Gradient hooks, reduce hooks, final hooks and retain_grads, and the order of a pass."""

import gc
import weakref

import pytest

import oarlock as paddle
from support.graphs import leaf


def log_to(events, name):
    return lambda *gradient: events.append(name)


def test_hooks_chain_on_the_summed_gradient():
    x, seen = leaf([1, 2]), []
    y = x * 1
    y.register_hook(lambda g: g + 1)
    y.register_hook(lambda g: seen.append(g.tolist()))
    y.register_hook(lambda g: g * 10)
    (y * 2 + y).backward()
    assert (seen, x.grad.tolist()) == ([[4, 4]], [40, 40])


def test_a_leaf_hook_sees_each_pass_alone_until_it_is_removed():
    x = leaf(1)
    handle = x.register_hook(lambda g: g * g)
    for _ in range(2):
        (x * 3).backward()
    assert handle.remove() is True
    with pytest.warns(RuntimeWarning, match="removed"):
        assert handle.remove() is False
    x.backward()
    assert x.grad.item() == 19


def test_a_hook_may_change_or_keep_its_argument():
    x, y, seed, kept = leaf([0, 0]), leaf([0, 0]), paddle.ones([2], "float64"), []
    y.register_hook(lambda g: g.scale_(5))
    x.register_hook(kept.append)
    for _ in range(2):
        (x + y).backward(seed)
    assert [t.tolist() for t in (x.grad, y.grad, seed)] == [[2, 2], [10, 10], [1, 1]]
    assert [g.tolist() for g in kept] == [[1, 1], [1, 1]]


def test_a_tensor_that_a_hook_returns_is_never_written():
    x, constant = leaf([0]), leaf([7])
    x.register_hook(lambda g: constant)
    for _ in range(2):
        x.backward()
    assert (x.grad.item(), constant.item(), x.grad.stop_gradient) == (14, 7, True)


def test_a_hook_may_add_and_remove_hooks():
    x, events = leaf(1), []

    def first(g):
        handle.remove()
        x.register_hook(log_to(events, "added"))

    handle = x.register_hook(first)
    x.backward()
    assert events == []
    x.backward()
    assert events == ["added"]


@pytest.mark.parametrize(
    ("hook", "error", "message"),
    [
        (lambda g: g.sum(), ValueError, r"exp: .*shape \[\] for a gradient of shape \[2\]"),
        (lambda g: g.astype("float32"), RuntimeError, "exp: .*from float64 to float32"),
        (lambda g: g.numpy(), TypeError, "Tensor or None, not numpy.ndarray"),
        (lambda g: {}["key"], KeyError, "key"),
    ],
)
def test_a_bad_hook_fails_the_pass_and_no_other(hook, error, message):
    x = leaf([0, 0])
    y = x.exp()
    handle = y.register_hook(hook)
    with pytest.raises(error, match=message):
        y.backward()
    assert x.grad is None and paddle.is_grad_enabled()
    handle.remove()
    y.backward()
    assert x.grad.tolist() == [1, 1]


def test_hooks_need_a_gradient_and_a_callable():
    with pytest.raises(RuntimeError, match="stop_gradient=True"):
        paddle.ones([1]).register_hook(print)
    for x in (paddle.ones([1]), leaf(1) * 2):
        with pytest.raises(ValueError, match="leaf"):
            x._register_backward_hook(print)
    for register in (leaf(1).register_hook, paddle.autograd.add_final_hook):
        with pytest.raises(TypeError, match="callable"):
            register(3)


def test_a_hook_stays_with_the_value_before_a_write():
    y, seen = leaf(1) * 1, []
    y.register_hook(lambda g: seen.append(("old", g.item())))
    y.scale_(3)
    y.register_hook(lambda g: seen.append(("new", g.item())))
    y.backward()
    assert seen == [("new", 1), ("old", 3)]


def test_grad_calls_only_the_hooks_of_inner_tensors_that_it_needs():
    x, w, events = leaf(1), leaf(1), []
    inner, aside = x * 2, w * 2
    for name, tensor in [("x", x), ("aside", aside)]:
        tensor.register_hook(log_to(events, name))
    x._register_backward_hook(log_to(events, "reduce"))
    inner.register_hook(lambda g: g * 10)
    assert [g.item() for g in paddle.grad([inner + aside, aside], [inner, x])] == [10, 20]
    assert events == []


def test_a_hook_is_differentiated_under_create_graph():
    x = leaf(3)
    y = x * 1
    handle = y.register_hook(lambda g: g * g)
    (slope,) = paddle.grad(y * y, x, create_graph=True)
    handle.remove()
    assert (slope.item(), paddle.grad(slope, x)[0].item()) == (36, 24)


@pytest.mark.parametrize("older_graph", [False, True])
def test_a_leaf_is_reduced_straight_after_its_last_use(older_graph):
    events, leaves = [], {name: leaf(1) for name in "abcd"}
    a, b, c, d = leaves.values()
    kept = d * c * b * a if older_graph else None
    for name, x in leaves.items():
        x._register_backward_hook(lambda name=name, x=x: events.append((name, x.grad.item())))
    first = a + b
    second = first * c
    for name, y in [("first", first), ("second", second)]:
        y.register_hook(log_to(events, name))
    (second * d * c).backward()
    assert events == [("d", 2), "second", ("c", 4), "first", ("b", 1), ("a", 1)]
    assert (kept is not None) == older_graph


def test_nodes_run_newest_first_whatever_the_order_of_the_roots():
    x, events = leaf(1), []
    branches = [x * i for i in range(4)]
    for i, y in enumerate(branches):
        y.register_hook(log_to(events, i))
    paddle.autograd.backward([branches[i] for i in (1, 3, 0, 2)])
    assert events == [3, 2, 1, 0]


def test_final_hooks_run_once_after_the_next_pass_that_succeeds():
    x, events = leaf(1), []
    add = paddle.base.core.eager._add_backward_final_hook
    add(lambda: events.append(x.grad.item()))
    with pytest.raises(ValueError, match="allow_unused"):
        paddle.grad(leaf(1) * 2, x)
    handle = x.register_hook(lambda g: add(log_to(events, "queued in the pass")))
    (x * 5).backward()
    handle.remove()
    x.backward()
    add(log_to(events, "grad"))
    paddle.grad(x * 2, x)
    assert events == [5, "queued in the pass", "grad"]


def test_retain_grads_keeps_the_latest_gradient_at_its_place_among_hooks():
    x = leaf(1)
    y, plain, unrecorded = x * 2, x * 2, x * 2
    y.register_hook(lambda g: g + 1)
    y.retain_grads()
    y.register_hook(lambda g: g.scale_(100))
    with paddle.no_grad():
        unrecorded.retain_grads()
    x.retain_grads()
    for factor in (3, 4):
        (y * factor + plain + unrecorded).backward(retain_graph=True)
    assert (y.grad.item(), plain.grad, unrecorded.grad) == (5, None, None)
    assert x.grad.item() == 2 * (400 + 500 + 4)


def test_a_hook_may_run_passes_of_its_own():
    x, side = leaf(2), leaf(3)
    y = x * x

    def hook(g):
        (side * side).backward()
        return g * paddle.grad(x * x * x, x)[0]

    y.register_hook(hook)
    (y * side).backward()
    assert (x.grad.item(), side.grad.item()) == (3 * 12 * 4, 4 + 6)


def hook_on_itself():
    y = leaf(1) * 2
    y.register_hook(lambda g: g * y)
    return y


def hook_that_holds_the_loss():
    y = leaf(1) * 2
    y.register_hook(lambda g: g * loss)
    loss = y.exp().sum()
    return loss


def layer_that_hooks_its_weight():
    layer = paddle.nn.Linear(2, 2)
    layer.weight._register_backward_hook(layer.clear_gradients)
    layer(paddle.ones([2])).backward()
    return layer


@pytest.mark.parametrize(
    "make", [hook_on_itself, hook_that_holds_the_loss, layer_that_hooks_its_weight]
)
def test_a_cycle_through_a_hook_is_collected(make):
    reference = weakref.ref(make())
    gc.collect()
    assert reference() is None


def test_a_hook_that_a_graph_still_needs_is_not_collected():
    x = leaf(3)

    def build():
        y = x * 2
        y.register_hook(lambda g: g * y)
        return y * 1

    loss = build()
    gc.collect()
    loss.backward()
    assert x.grad.item() == 12
