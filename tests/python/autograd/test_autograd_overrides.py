"""What a program sets or overrides on the autograd classes takes effect."""

import pytest

import oarlock as paddle
from support.graphs import layer, leaf


def test_the_attributes_of_a_context_act_as_its_methods_do():
    seen = []

    def forward(ctx, x):
        marked = x * 3
        assert ctx.container is ctx.non_differentiable is ctx.not_inplace_tensors is None
        ctx.container, ctx.non_differentiable, ctx.not_inplace_tensors = [x], (marked,), (x,)
        ctx.materialize_grads = ctx.grad_in_dtype_consistent = False
        return x, marked, x * 4

    def backward(ctx, g, *absent):
        seen.extend([g.dtype, absent, ctx.saved_tensor()[0] is ctx.container[0]])
        return g * ctx.container[0]

    x = leaf(2)
    y, marked, _ = layer(forward, backward)(x)
    layer(lambda ctx, y: y * 1, lambda ctx, g: g.astype("float32"))(y).backward()
    assert (marked.stop_gradient, x.grad.item()) == (True, 2)
    assert seen == [paddle.float32, (None, None), True]


@pytest.mark.parametrize("name", ["container", "non_differentiable", "materialize_grads"])
def test_a_setting_that_comes_too_late_is_refused(name):
    contexts = []
    y = layer(lambda ctx, x: (contexts.append(ctx), x * 1)[1], None)(leaf(1))
    with pytest.raises(RuntimeError, match="only inside forward and backward"):
        setattr(contexts[0], name, (y,))


def test_a_mode_that_decorates_a_function_is_entered_as_its_class_says():
    entries = []

    class Counting(paddle.set_grad_enabled):
        def __enter__(self):
            entries.append(1)
            super().__enter__()

    assert Counting(False)(paddle.is_grad_enabled)() is False
    assert entries == [1] and paddle.is_grad_enabled()
