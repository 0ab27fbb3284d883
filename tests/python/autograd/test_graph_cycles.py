"""The collector frees cycles that pass through a graph, and nothing that is still in use."""

import gc
import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock.autograd import jacobian, recompute, saved_tensors_hooks
from support.graphs import allocated, layer, leaf, run_alone


class Owner:
    def double(self, gradient):
        return gradient * 2

    def reduced(self):
        pass


def hooked(owner, x):
    y = x * 1
    y.register_hook(owner.double)
    return y


def hooked_leaf(owner, x):
    x.register_hook(owner.double)
    x._register_backward_hook(owner.reduced)
    return x * 1


def ruled(owner, x):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.owner, ctx.y = owner, x * 1
        return ctx.y

    return layer(forward, lambda ctx, g: ctx.owner.double(g))(x * 1)


def recomputed(owner, x):
    return recompute(lambda x: owner.double(x.sin().asin()), x * 1)


def packed(owner, x):
    with saved_tensors_hooks(lambda x: (owner, x), lambda pair: owner and pair[1]):
        return (x * 2).sin().asin()


def alone(owner, y):
    owner.y = y


def shared(owner, y):
    owner.tensors = y, y.tanh(), y + y, y[1:], y[1:][1:]


def deep(owner, y):
    for _ in range(300):
        y = y + y.sum()
    owner.y = y


def retained(owner, y):
    owner.y = y = y * 1
    y.retain_grads()
    (y * y).backward(create_graph=True)


def in_a_jacobian(owner, y):
    owner.slopes = jacobian(y.exp(), y)
    owner.slopes[0]


CALLBACKS = [hooked, hooked_leaf, ruled, recomputed, packed]


@pytest.fixture(autouse=True)
def only_explicit_collections():
    gc.collect()
    gc.freeze()  # Makes the collections quick.
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()


@pytest.mark.parametrize("keep", [alone, shared, deep, retained, in_a_jacobian])
@pytest.mark.parametrize("callback", CALLBACKS)
@pytest.mark.parametrize("generation", [0, 2])
def test_a_cycle_is_freed_by_one_collection(callback, keep, generation):
    before, owner = allocated(), Owner()
    keep(owner, callback(owner, leaf(np.zeros(100))))
    reference = weakref.ref(owner)
    del owner
    gc.collect(generation)
    assert (reference(), allocated()) == (None, before)


@pytest.mark.parametrize("callback", CALLBACKS)
def test_a_cycle_lives_as_long_as_any_tensor_leads_to_it(callback):
    owner, x = Owner(), leaf([0, 0, 0])
    shared(owner, callback(owner, x))
    result, reference = owner.tensors[0] * 3, weakref.ref(owner)
    del owner
    for generation in (0, 1, 2):
        gc.collect(generation)
    assert reference().tensors
    result.backward(retain_graph=True)
    assert x.grad.tolist() == [6, 6, 6]
    del result, x
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("callback", CALLBACKS)
def test_a_finalizer_may_put_the_graph_to_new_use(callback):
    results = []

    class Reviving(Owner):
        def __del__(self):
            results.append(self.tensors[0] * 3)

    owner = Reviving()
    owner.x = leaf([0, 0, 0])
    shared(owner, callback(owner, owner.x))
    del owner
    gc.collect()
    (result,) = results
    result.backward(retain_graph=True)
    (owner,) = (each for each in gc.get_objects() if isinstance(each, Reviving))
    assert owner.x.grad.tolist() == [6, 6, 6]


def test_a_running_pass_keeps_its_callbacks():
    owner, x = Owner(), leaf([0, 0, 0])
    shared(owner, hooked(owner, x))
    result = owner.tensors[0] * 1
    last = result * 1
    result.register_hook(lambda g: (gc.collect(), g)[1])
    del owner, result
    last.backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_a_cycle_that_python_could_not_break_is_freed():
    before = allocated()
    y = leaf(np.zeros(100)) * 1
    y.register_hook(y.multiply)
    del y
    gc.collect()
    assert allocated() == before


def saving(x):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    return layer(forward, lambda ctx, g: 2 * g * ctx.saved_tensor()[0])(x)


@pytest.mark.parametrize("function", [saving, lambda x: recompute(paddle.sin, x)])
def test_a_saved_leaf_does_not_keep_itself_alive_through_its_gradient(function):
    before, x = allocated(), leaf(np.zeros(100))
    function(x).exp().backward(create_graph=True)
    del x
    gc.collect()
    assert allocated() == before


def test_the_collector_is_left_alone_until_a_graph_holds_python_code():
    script = """
        import gc
        before = len(gc.callbacks)
        x = paddle.ones([], requires_grad=True)
        (x * x).backward()
        print(len(gc.callbacks) - before)
        x.register_hook(print)
        print(len(gc.callbacks) - before)
    """
    assert run_alone(script).split() == ["0", "1"]


def optimized(owner):
    owner.optimizer = paddle.optimizer.Adam(parameters=owner.linear.parameters())
    owner.linear(paddle.ones([1, 4])).backward()
    owner.optimizer.step()


def static(owner):
    owner.function = paddle.jit.to_static(lambda x: owner.linear(x) * 2, full_graph=True)
    for _ in range(4):
        owner.function(paddle.ones([1, 4])).backward()


@pytest.mark.parametrize("use", [optimized, static])
def test_a_cycle_through_another_holder_of_a_hooked_parameter_is_freed(use):
    owner = Owner()
    owner.linear = paddle.nn.Linear(4, 4)
    owner.linear.weight.register_hook(owner.double)
    use(owner)
    gc.collect()
    use(owner)
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None
