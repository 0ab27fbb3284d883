"""A function that cannot be saved names the line, which is marked here, and changes nothing."""

import contextlib
import inspect
import math
import random

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.static.nn import cond, while_loop
from support.saving import ROWS, assert_same

CASES = {}


def refused(message):
    def enter(function):
        CASES[function] = message
        return function

    return enter


class Model(nn.Layer):
    def __init__(self, tail):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.norm = nn.BatchNorm1D(4)
        self.register_buffer("total", paddle.zeros([4]))
        self.register_buffer("last", paddle.zeros([4]))
        self.derived = self.linear.weight * 2
        self.alias = self.linear.bias.detach()
        self.hooked = self.create_parameter([4])
        self.hooked.register_hook(lambda gradient: gradient * 2)
        self.linear.weight.grad = paddle.ones([4, 4])
        self.optimizer = paddle.optimizer.SGD(0.1, self.linear.parameters())
        self.calls, self.log, self.memory = 0, [], None
        self.tail = tail

    def forward(self, x):
        self.log.append(x.shape)
        self.total.add_(1)
        return self.tail(self, self.norm(self.linear(x + paddle.rand([4]))))


class Double(paddle.autograd.PyLayer):
    forward = backward = staticmethod(lambda ctx, x: x * 2)


@refused("reads a tensor's value")
def branch(self, x):
    return x if x.sum() > 0 else -x  # here


@refused("reads a tensor's value")
def item(self, x):
    return x * x.max().item()  # here


@refused("reads a tensor's value")
def through_numpy(self, x):
    return paddle.to_tensor(np.sin(np.asarray(x)))  # here


@refused("reads a tensor's value")
def as_index(self, x):
    return [x, -x][x[0, :2].argmax()]  # here


@refused("reads a tensor's value")
def shared(self, x):
    return paddle.from_dlpack(np.from_dlpack(x.detach()))  # here


@refused("reads a tensor's value")
def swallowed(self, x):
    with contextlib.suppress(Exception):
        x = x * float(x.sum())  # here
    return x


@refused("uses a PyLayer")
def py_layer(self, x):
    return Double.apply(x)  # here


@refused("uses a hook")
def hook(self, x):
    x.register_hook(print)  # here


@refused("uses a hook")
def packing(self, x):
    with paddle.autograd.saved_tensors_hooks(print, print):  # here
        return x


@refused("has a hook")
def hooked_parameter(self, x):
    return x * self.hooked  # here


@refused("a program cannot hold")
def backward(self, x):
    x.sum().backward()  # here


@refused("a program cannot hold")
def step(self, x):
    self.optimizer.step()  # here


@refused("reads a tensor's grad")
def gradient(self, x):
    return x @ self.linear.weight.grad  # here


@refused("computed from trainable ones")
def derived(self, x):
    return x @ self.derived  # here


@refused("shares its memory with 'linear.bias'")
def alias(self, x):
    return x + self.alias  # here


@refused("makes a Parameter")
def late_layer(self, x):
    self.late = nn.Linear(4, 4)  # here


@refused("earlier call")
def carried(self, x):
    self.memory = x.sum() if self.memory is None else self.memory + 1  # here
    return x


@refused("assigned to 'last'")
def replaced_buffer(self, x):
    self.last = x.sum(0)  # here
    return x


@refused("argument that changes")
def counter(self, x):
    self.calls += 1
    return x * self.calls  # here


@refused("argument that changes")
def python_random(self, x):
    return x * random.random()  # here


@refused("no recorded call made")
def numpy_random(self, x):
    return x * np.random.rand(4).astype("float32")  # here


@refused("no recorded call made")
def foreign_memory(self, x):
    return x * paddle.from_dlpack(np.ones(4, "float32"))  # here


@refused("compares a size")
def single_row(self, x):
    return x if x.shape[0] == 1 else -x  # here


@refused("compares a size")
def many_rows(self, x):
    return x[: min(x.shape[0], 100)]  # here


@refused("plain number of a size")
def rows_in_turn(self, x):
    return sum(row for row in x)  # here


@refused("plain number of a size")
def root(self, x):
    return x / math.sqrt(x.shape[0])  # here


@refused("plain number of a size")
def as_int(self, x):
    return x[: int(x.shape[0] * 0.5)]  # here


@refused("plain number of a size")
def chunks(self, x):
    return [x[i : i + 512] for i in range(0, len(x), 512)]  # here


@refused("plain number of a size")
def whole_chunks(self, x):
    return [x[i * 512] for i in range(len(x) // 512)]  # here


@refused("plain number of a size")
def as_text(self, x):
    return x * {"700": 2}.get(f"{x.shape[0]}", 1)  # here


@refused("plain number of a size")
def behind_a_print(self, x):
    for _ in range(len(x) // 512): print(x.shape)  # fmt: skip  # noqa: E701  # here
    return x


@refused("axes of a squeezed tensor")
def squeezed(self, x):
    return x / x.squeeze().exp().shape[0]  # here


@refused("compares a size")
def padded_unless_whole(self, x):
    return x if len(x) % 32 == 0 else -x  # here


@refused("compares a size")
def far_bend(self, x):
    return x[: min(len(x), 200)]  # here


@refused("runs steps that change")
def one_result_per_row(self, x):
    return x.unbind()[0]  # here


@refused("cannot catch")
def caught(self, x):
    with contextlib.suppress(ValueError):
        x = x.reshape([3, 4])  # here
    return x


@refused("unlike things")
def unlike_branches(self, x):
    return cond(x.sum() > 0, lambda: x, lambda: x.sum())  # here


@refused("inside a branch")
def leak(self, x):
    found = None

    def keep():
        nonlocal found
        found = x + 1

    cond(x.sum() > 0, keep)
    return found * 2  # here


@refused("changes 'found' inside a branch")
def list_in_branch(self, x):
    found = []
    cond(x.sum() > 0, lambda: found.append(x + 1))  # here
    return x * len(found)


@refused("changes 'options' inside a branch")
def nested_dict_in_branch(self, x):
    options = [{"sign": 1}]
    cond(x.sum() > 0, lambda: options[0].update(sign=-1))  # here
    return x * options[0]["sign"]


@refused("assigns 'sign'")
def assignment(self, x):
    sign = 1

    def flip():
        nonlocal sign
        sign = -1

    cond(x.sum() > 0, flip)  # here
    return x * sign


@refused("assigns 'calls'")
def attribute_in_branch(self, x):
    cond(x.sum() > 0, lambda: setattr(self, "calls", 1))  # here
    return x * self.calls


@refused("reads a tensor's stop_gradient")
def flag_of_a_constant(self, x):
    return x if x.detach().stop_gradient else -x  # here


@refused("change under no_grad")
def flag(self, x):
    return x if x.stop_gradient else -x  # here


@refused("change under no_grad")
def mode(self, x):
    return x if paddle.is_grad_enabled() else -x  # here


@refused("must be a tensor")
def plain_counter(self, x):
    return while_loop(lambda i, y: y.sum() > 9, lambda i, y: (i + 1, y / 2), [0, x])  # here


@refused("one turn of a loop to the next")
def changing_body(self, x):
    factors = iter(range(2, 999))

    def body(y):
        return y / next(factors)  # here

    return while_loop(lambda y: y.sum() > 9, body, [x])


@refused("returns a set")
def returns_set(self, x):
    return {x}


def marked_line(function):
    if function is returns_set:
        return Model.forward.__code__.co_firstlineno
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if line.endswith("# here\n"))


@pytest.mark.parametrize("tail", CASES, ids=lambda function: function.__name__)
def test_a_refusal_names_the_line_and_leaves_no_trace(tmp_path, tail):
    model = Model(tail)
    model.norm.eval()
    attributes, state = dict(vars(model)), model.state_dict()
    values = {key: tensor.clone() for key, tensor in state.items()}
    paddle.seed(3)
    with pytest.raises(RuntimeError) as caught:
        paddle.jit.save(model, tmp_path / "new" / "model", [ROWS])
    first_line = str(caught.value).splitlines()[0]
    assert f"{__file__}:{marked_line(tail)} " in first_line
    assert CASES[tail] in first_line

    assert list(tmp_path.iterdir()) == []
    drawn = paddle.rand([3])
    paddle.seed(3)
    assert_same(drawn, paddle.rand([3]))
    assert_same(model.state_dict(), values)
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[name] is value for name, value in attributes.items())
    assert model.log == [] and not model.norm.training and paddle.is_grad_enabled()


def test_an_error_of_the_function_comes_as_it_is(tmp_path):
    with pytest.raises(ValueError, match="linear"):
        paddle.jit.save(nn.Linear(3, 2), tmp_path / "model", [ROWS])


def test_bad_arguments(tmp_path):
    layer, path = nn.Linear(4, 2), tmp_path / "model"
    with pytest.raises(ValueError, match="input_spec does not fit"):
        paddle.jit.save(layer, path)
    with pytest.raises(TypeError, match="input_spec must be a list"):
        paddle.jit.save(layer, path, ROWS)
    with pytest.raises(TypeError, match="a Layer or a function"):
        paddle.jit.save(layer.state_dict(), path, [ROWS])
    with pytest.raises(ValueError, match="names no file"):
        paddle.jit.save(layer, f"{tmp_path}/", [ROWS])
    with pytest.raises(NotImplementedError, match="output_spec"):
        paddle.jit.save(layer, path, [ROWS], output_spec=[])
    assert list(tmp_path.iterdir()) == []
