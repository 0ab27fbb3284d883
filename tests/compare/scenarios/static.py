"""Static functions and saved programs."""

import tempfile
from pathlib import Path

import paddle
from paddle.static import InputSpec

from . import attempt, constant, leaf, sample


def _static(function):
    return paddle.jit.to_static(function, full_graph=True, backend=None)


def _double_first(x, unused):
    return x * 2


def _cube(x):
    return x * x * x


class _Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(3, 2)
        self.linear.weight.set_value(sample(3, 2).astype("float32"))

    def forward(self, x):
        return self.linear(x).tanh()


class _Branching(paddle.nn.Layer):
    def forward(self, x):
        if x.sum() > 0:
            return x * 2
        return -x


def training():
    net = _static(_Net())
    sgd = paddle.optimizer.SGD(0.1, parameters=net.parameters())
    for step in range(4):
        loss = net(constant(sample(4, 3, seed=step), "float32")).square().sum()
        loss.backward()
        sgd.step()
        sgd.clear_grad()
        yield f"step {step}", (loss, net.parameters())


def branches():
    net = _static(_Branching())
    for name, values in [("positive", [1, 2]), ("negative", [-1, -2])]:
        x = leaf(values)
        y = net(x)
        y.backward()
        yield name, (y, x.grad)


def _first_doubled(items):
    return items[0] + items[0]


def array_arguments():
    for dtype in ("float32", "float64", "int32"):
        yield dtype, _static(_first_doubled)([sample(2).astype(dtype)])


def eval_mode():
    net = _static(_Net())
    net.eval()
    x = leaf(sample(1, 3), "float32")
    net(x).backward()
    yield "gradient", x.grad


def unused_input():
    x, unused = leaf([1]), leaf([2])
    _static(_double_first)(x, unused).backward()
    yield "used", x.grad
    yield "unused", unused.grad


def second_order():
    x = leaf([1, 2])
    (slope,) = paddle.grad(_static(_cube)(x), x, create_graph=True)
    yield "first", slope
    yield "second", attempt(paddle.grad, slope, x)


def saved_program():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/net"
        paddle.jit.save(_Net(), path, [InputSpec([None, 3])])
        yield "files", sorted(file.name for file in Path(folder).iterdir())
        loaded = paddle.jit.load(path)
        yield "values", loaded(constant(sample(5, 3), "float32"))
        yield "keys", list(loaded.state_dict())
        yield "branch", attempt(paddle.jit.save, _Branching(), path, [InputSpec([None])])
