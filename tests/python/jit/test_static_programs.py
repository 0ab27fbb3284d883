"""What to_static compiles, keeps and reports."""

import copy
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import enable_to_static, explain, to_static
from support.graphs import allocated
from support.static_cases import both_modes, data

SIZE = 1 << 14
BYTES = 8 * SIZE


def warmed(function, *shapes, full_graph=False, grad=False):
    static = to_static(function, full_graph=full_graph)
    for kept in [[data(i, *shape, grad=grad) for shape in shapes] for i in range(4)]:
        np.testing.assert_allclose(static(*kept).numpy(), function(*kept).numpy(), rtol=1e-12)
    return static


def listed(function, op):
    return str(explain(function)).count(f" {op}(")


def test_dead_code_and_repeats_are_dropped():
    function = warmed(lambda x: (x.cumsum(0), x @ x + x @ x)[1], [4, 4])
    report = explain(function)
    assert (report.ops, report.kernels) == (4, 1)
    assert (listed(function, "matmul"), listed(function, "cumsum")) == (1, 0)


def test_a_value_is_not_reused_across_a_write():
    def function(x):
        x = x.clone()
        before = x @ x
        x[0] = 1
        return before - x @ x

    assert listed(warmed(function, [4, 4]), "matmul") == 2


def test_constants_are_computed_once_if_python_is_skipped():
    def function(x):
        return x * paddle.tril(paddle.ones([8, 8], "float64")).cumsum(1) * paddle.full([8], 2.0)

    assert listed(warmed(function, [8, 8]), "cumsum") == 1
    skipped = warmed(function, [8, 8], full_graph=True)
    assert (explain(skipped).kernels, listed(skipped, "cumsum"), listed(skipped, "fill")) == (
        1,
        0,
        0,
    )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [[], [5], [3, 700], [700, 3], [9, 1, 31, 33], [70_001]])
def test_a_fused_chain_equals_eager_bit_for_bit(shape, dtype):
    def function(x, row, column):
        y = paddle.where(x > 0, (x * row + column).tanh(), 0.5 * x)
        y.multiply_(y.astype("float64").exp().astype(dtype))
        return y - x

    shapes = shape, shape[-1:], [*shape[:-1], 1][: len(shape)]
    rng = np.random.default_rng(0)
    inputs = [paddle.to_tensor(rng.standard_normal(s)).astype(dtype) for s in shapes]
    static = to_static(function)
    assert np.array_equal(static(*inputs).numpy(), function(*inputs).numpy())
    assert explain(static).kernels == 1


@both_modes
def test_a_steady_call_reuses_its_buffers(full_graph):
    def function(x):
        for _ in range(10):
            x = (x.cumsum(0) / SIZE).tanh()
        return x

    static, x = warmed(function, [SIZE], full_graph=full_graph), data(0, SIZE)
    paddle.device.reset_peak_memory()
    before = paddle.device.memory_stats()
    static(x)
    after = paddle.device.memory_stats()
    assert after["allocations"] - before["allocations"] <= 3
    assert after["system_allocations"] == before["system_allocations"]
    assert after["peak_allocated_bytes"] - before["allocated_bytes"] <= 3 * BYTES
    assert after["allocated_bytes"] == before["allocated_bytes"]


@both_modes
@pytest.mark.parametrize("whole_step", [False, True])
def test_the_peak_of_training_is_no_higher_than_eager(full_graph, whole_step):
    def peak(wrap):
        layers = [layer for _ in range(6) for layer in (nn.Linear(100, 100), nn.Tanh())]
        net, x = nn.Sequential(*layers), paddle.ones([100, 100])
        sgd = paddle.optimizer.SGD(0.1, parameters=net.parameters())
        forward = net.forward if whole_step else wrap(net.forward)

        def train():
            forward(x).mean().backward()
            sgd.step()
            sgd.clear_grad()

        step = wrap(train) if whole_step else train
        gc.collect()
        paddle.device.reset_peak_memory()
        before = paddle.device.memory_stats()["allocated_bytes"]
        for _ in range(6):
            step()
        return paddle.device.memory_stats()["peak_allocated_bytes"] - before

    assert peak(lambda f: to_static(f, full_graph=full_graph)) <= peak(lambda f: f)


@both_modes
def test_a_gradient_may_pass_through_and_be_read_too(full_graph):
    static = to_static(lambda a, b: a + b.sin(), full_graph=full_graph)
    for seed in range(5):
        a, b, scale = data(0, SIZE, grad=True), data(1, SIZE, grad=True), data(seed, SIZE)
        (static(a, b) * scale).sum().backward()
        assert (a.grad == scale).all()
        assert (b.grad == scale * b.cos()).all()


@both_modes
def test_only_what_backward_reads_outlives_forward(full_graph):
    def function(x, shape_only, unused):
        hidden = (x + shape_only).exp()  # The one value that a rule reads.
        return (hidden + 1).reshape([2, -1]).sum(), (x * 2)

    static, leaf = to_static(function, full_graph=full_graph), data(0, 1, grad=True)
    gc.collect()
    for _ in range(5):
        before = allocated()
        loss = static(*(leaf * data(i, SIZE).sum() + data(i, SIZE) for i in range(3)))[0]
        assert allocated() - before == explain(static).saved_bytes == BYTES
        loss.backward()
        assert allocated() == before
        static(*(leaf + data(i, SIZE) for i in range(3)))
        assert allocated() == before
    assert (explain(static).skips > 0) == full_graph


@both_modes
def test_a_program_is_one_node_or_none(full_graph):
    function = warmed(
        lambda x: (x * x).sin().reshape([-1]), [2, 2], full_graph=full_graph, grad=True
    )
    assert (
        explain(function).nodes,
        len(paddle._C.recorded_ops([function(data(9, 2, 2, grad=True))])),
    ) == (1, 1)
    for _ in range(4):
        assert function(data(0, 2, 2)).stop_gradient
        with paddle.no_grad():
            assert function(data(0, 2, 2, grad=True)).stop_gradient
        assert (explain(function).nodes, explain(function).saved_bytes) == (0, 0)


def test_backward_computes_only_what_is_wanted():
    small, large = data(0, 1, grad=True), data(1, SIZE, grad=True)
    loss = to_static(lambda a, b: a.exp() + b.exp().sum())(small, large)
    before = paddle.device.memory_stats()["allocations"]
    paddle.grad(loss, small)
    assert paddle.device.memory_stats()["allocations"] == before


def test_the_cache_is_bounded_and_endless_misses_go_eager():
    function = to_static(lambda x: x + 1)
    for size in range(1, 100):
        for _ in range(2):
            function(paddle.ones([size]))
    function(paddle.ones([99]))
    assert explain(function).compiles == 99
    function(paddle.ones([1]))
    assert explain(function).compiles == 100
    for size in range(100, 400):
        assert function(paddle.ones([size])).sum().item() == 2 * size
    assert explain(function).compiles < 200


def test_a_break_names_its_line():
    @to_static
    def function(x):
        return x * float(x.sum()), inspect.currentframe().f_lineno

    line = function(data(0))[1]
    (entry,) = explain(function).breaks
    assert (entry.reason, entry.location) == ("it read a tensor's value", f"{__file__}:{line}")
    assert f"break at {entry.location}" in str(explain(function))


@pytest.fixture
def checking():
    paddle.set_flags({"FLAGS_check_static": True})
    yield
    paddle.set_flags({"FLAGS_check_static": False})


@pytest.mark.usefixtures("checking")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale": 3}, r"op 1, .*multiply.* at .*test_static_programs.py:\d+"),
        ({"op": paddle.cos}, r"op 0, .*cos"),
        ({"shift": paddle.ones([3], "float64")}, r"op 2, .*add"),
        ({"label": "b"}, "returned something else"),
        ({"op": lambda x: x * x[0].item()}, r"read a tensor's value at .*py:\d+"),
    ],
)
def test_the_check_names_the_op_that_a_guard_missed(change, message, monkeypatch):
    state = {"op": paddle.sin, "scale": 2, "shift": data(0), "label": "a"}

    @to_static(full_graph=True)
    def function(x):
        return state["op"](x) * state["scale"] + state["shift"], state["label"]

    x = data(1)
    for _ in range(4):
        function(x)
    assert explain(function).skips == 0
    monkeypatch.setattr(paddle._C.Guards, "failure", lambda _: -1)
    state.update(change)
    with pytest.raises(RuntimeError, match=message):
        function(x)


def test_it_can_be_switched_off():
    function = to_static(paddle._C.is_recording, full_graph=True)
    assert all(function() for _ in range(4))
    enable_to_static(False)
    try:
        assert not function()
    finally:
        enable_to_static(True)
    assert explain(function).skips == 2


class Scaled(nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([SIZE], dtype="float64")

    @to_static(full_graph=True)
    def forward(self, x):
        """Scales."""
        return x * self.weight


@pytest.mark.parametrize("make", [Scaled, lambda: to_static(Scaled(), full_graph=True)])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_each_layer_has_its_own_programs_and_takes_them_along(make, duplicate):
    gc.collect()
    before = allocated()
    layers, x = [make()], paddle.ones([1], "float64")
    layers[0](x)
    layers.append(duplicate(layers[0]))
    layers[1].weight.set_value(layers[1].weight * 2)
    for _ in range(4):
        assert np.array_equal(layers[0](x).numpy() * 2, layers[1](x).numpy())
    assert explain(layers[1]).skips > 0 and layers[1].forward.__doc__ == "Scales."
    reference = weakref.ref(layers[0])
    layers.clear()
    gc.collect()
    assert reference() is None and allocated() == before


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="callable"):
        to_static(3)
    with pytest.raises(NotImplementedError, match="build_strategy"):
        to_static(print, build_strategy=object())
    with pytest.raises(ValueError, match="backend"):
        to_static(print, backend="XLA")
    with pytest.raises(TypeError, match="to_static"):
        explain(print)
