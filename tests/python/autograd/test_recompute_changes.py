"""recompute and pack hooks are right or refuse, whatever changed before backward."""

import random
import types

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.autograd import recompute, saved_tensors_hooks
from support.graphs import leaf


def refused():
    return pytest.raises(RuntimeError, match="did not repeat its first call")


def masked(x):
    return paddle.arange(x.shape[0]) % 3 == 1


CHANGES = {
    "number": (lambda x, n: (x * n).tanh(), 2.0, 2.01),
    "shift": (lambda x, n: x.roll(n).sin(), 1, 2),
    "function": (lambda x, f: f(x).exp(), paddle.sin, paddle.cos),
    "array": (lambda x, a: x * paddle.to_tensor(a, x.dtype), [1.0], [2.0]),
    "tensor": (lambda x, t: x * t.astype(x.dtype), paddle.ones([]), paddle.zeros([])),
    "positions": (lambda x, n: x[paddle.to_tensor([n, 2])], 0, 1),
    "mask": (lambda x, n: paddle.where(x > n, x, 0), 0.0, 0.9),
    "complex": (lambda x, n: paddle.complex(x, x * n).abs(), 1.0, -1.0),
    "beside -inf": (lambda x, n: F.log_softmax((x * n).masked_fill(masked(x), -np.inf)), 1, 2),
    "beside -1e9": (lambda x, n: F.log_softmax((x * n).masked_fill(masked(x), -1e9)), 1, 2),
}


@pytest.mark.parametrize("size", [3, 70_001])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_to_what_the_function_reads_is_refused(name, size):
    function, first, second = CHANGES[name]
    x = paddle.linspace(-1, 0.8, size)
    x.stop_gradient = False
    state = types.SimpleNamespace(value=first)
    y = recompute(lambda x: function(x, state.value), x)
    assert paddle.grad(y, x)[0].tolist() == paddle.grad(function(x, first), x)[0].tolist()
    state.value = second
    with refused():
        y.backward()


def test_one_changed_element_is_noticed():
    x, factors = leaf(np.ones(10_007)), np.ones(10_007)
    for position in (0, 5000, 10_006):
        y = recompute(lambda x: x * paddle.to_tensor(factors), x)
        factors[position] += 0.01
        with refused():
            y.backward()


def test_a_layer_that_a_closure_calls_must_stay_as_it_was():
    block = nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.5), nn.Tanh())
    block[0].bias.stop_gradient = True
    for change in (lambda: block[0].bias.add_(paddle.ones([3])), block.eval):
        y = recompute(lambda x: block(x), paddle.ones([4, 3]))
        change()
        with refused():
            y.backward()


def test_other_rounding_is_accepted():
    x, factors = paddle.ones([1000], requires_grad=True), [1 + 2e-7, 1.0]
    recompute(lambda x: (x * factors.pop()).exp(), x).backward()
    np.testing.assert_allclose(x.grad.numpy(), np.e, rtol=1e-6)


def test_arguments_may_be_packed_with_loss():
    x = leaf([0.1234567])
    with saved_tensors_hooks(lambda t: t.astype("float16"), lambda t: t.astype("float64")):
        y = recompute(paddle.exp, x * 1)
    y.backward()
    assert x.grad.item() == pytest.approx(y.item(), rel=1e-3)


def test_draws_of_python_and_numpy_are_repeated_and_disturb_no_others():
    def step(call):
        random.seed(1)
        np.random.seed(1)
        x = leaf(1)
        y = call(lambda x: (x * random.random() * np.random.randn()).exp(), x)
        between = random.random(), np.random.randn()
        y.backward()
        return x.grad.item(), between, random.random(), np.random.randn()

    assert step(recompute) == step(lambda function, x: function(x))


def test_a_write_to_memory_that_a_pack_hook_kept_is_refused():
    x = leaf([3])
    with saved_tensors_hooks(lambda t: t, lambda t: t):
        y = x * x
    x.set_value(np.zeros(1))
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()
