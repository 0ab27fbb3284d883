"""Layers and functions whose Python code needs sizes, saved with all of those free."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.static import InputSpec
from support.layer_calls import all_calls
from support.saving import ROWS, assert_same, round_trip

IMAGES = InputSpec([None, 2, None, None])


@pytest.mark.parametrize("call", all_calls(), ids=lambda call: call[0])
def test_every_layer(tmp_path, call):
    _, make, arrays = call
    layer, inputs = make(nn).eval(), [paddle.to_tensor(array) for array in arrays]
    loaded = round_trip(tmp_path, layer, *(InputSpec([None] * x.ndim, x.dtype) for x in inputs))
    assert_same(loaded(*inputs), layer(*inputs))
    loaded.train()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x / int(paddle.shape(x)[0]), "plain number of a size"),
        (lambda x: x if paddle.shape(x)[0] > 99 else -x, "reads a tensor's value"),
        (lambda x: x * (paddle.shape(x)[0] * x.argmax()).item(), "reads a tensor's value"),
        (lambda x: x * x.squeeze().ndim, "axes of a squeezed tensor"),
    ],
)
def test_what_python_cannot_follow_is_refused(tmp_path, function, message):
    with pytest.raises(RuntimeError, match=message):
        round_trip(tmp_path, function, ROWS)


def test_a_loss_that_refuses_negative_inputs(tmp_path):
    loaded = round_trip(tmp_path, nn.BCELoss(), InputSpec([None, 99]), InputSpec([None, 99]))
    x, y = paddle.rand([2, 99]), paddle.rand([2, 99])
    assert_same(loaded(x, y), F.binary_cross_entropy(x, y))


def test_sizes_that_are_an_input(tmp_path):
    loaded = round_trip(tmp_path, F.interpolate, IMAGES, InputSpec([2], "int32"))
    x, size = paddle.randn([1, 2, 3, 4]), paddle.to_tensor([5, 9], "int32")
    assert_same(loaded(x, size), F.interpolate(x, size))


@pytest.mark.parametrize("time_major", [False, True])
def test_cells_run_over_any_length(tmp_path, time_major):
    layer = nn.BiRNN(nn.LSTMCell(3, 2), nn.GRUCell(3, 2), time_major)
    spec = InputSpec([None, None, 3]), None, InputSpec([None], "int64")
    loaded = round_trip(tmp_path, layer, *spec)
    for steps in (1, 13):
        x = paddle.randn([steps, 2, 3] if time_major else [2, steps, 3], requires_grad=True)
        lengths = paddle.to_tensor([steps, steps // 2])
        got, want = loaded(x, lengths), layer(x, None, lengths)
        assert_same(got, want)
        slopes = [paddle.grad(outputs.square().sum(), x)[0].numpy() for outputs, _ in (got, want)]
        np.testing.assert_allclose(*slopes, atol=1e-6)


@pytest.mark.parametrize("full_graph", [False, True])
def test_the_inputs_are_those_of_the_last_call(tmp_path, full_graph):
    class Scaled(nn.Linear):
        @paddle.jit.to_static(full_graph=full_graph)
        def forward(self, parts, *, factor=1):
            return (super().forward(parts["x"]) + parts["b"]) * factor

        @paddle.jit.to_static(full_graph=full_graph)
        def rows(self, x):
            return sum(row for row in x)

    model, parts = Scaled(11, 2), {"x": paddle.randn([3, 11]), "b": paddle.ones([2])}
    for factor in (3, 3, 3, 2, 3):
        model(parts, factor=factor)
    x = paddle.ones([4, 2], "int64")
    model.rows(x)
    reference = weakref.ref(x)
    del x
    assert reference() is None
    paddle.jit.save(model, tmp_path / "model")
    loaded, parts["x"] = paddle.jit.load(tmp_path / "model"), paddle.randn([8, 11])
    np.testing.assert_allclose(loaded(parts).numpy(), model(parts, factor=3).numpy(), atol=1e-5)
    assert loaded.rows(paddle.ones([4, 3], "int64")).tolist() == [4, 4, 4]
    with pytest.raises(ValueError, match="but 5 == 4 is false"):
        loaded.rows(paddle.ones([5, 2], "int64"))


def test_a_last_call_that_cannot_be_repeated(tmp_path):
    static = paddle.jit.to_static(lambda x, act: act(x))
    static(paddle.ones([2]), paddle.sin)
    with pytest.raises(ValueError, match="give an input_spec"):
        paddle.jit.save(static, tmp_path / "model")


def test_a_model_saved_for_inference_is_not_switched(tmp_path):
    modes = []

    class Watched(nn.Linear):
        def eval(self):
            super().eval()
            with ThreadPoolExecutor(1) as other_thread:
                modes.append(other_thread.submit(getattr, self, "training").result())
            return self

    paddle.Model(Watched(4, 2), [ROWS]).save(str(tmp_path / "model"), training=False)
    assert modes == [True]


def test_a_program_that_takes_a_gradient_runs_under_no_grad(tmp_path):
    def slope(x):
        x.stop_gradient = False
        return paddle.grad((x**3).sum(), x)[0]

    paddle.jit.save(paddle.jit.to_static(slope), tmp_path / "f", [paddle.static.InputSpec([2])])
    with paddle.no_grad():
        y = paddle.jit.load(tmp_path / "f")(paddle.to_tensor([1.0, 2.0]))
    assert y.tolist() == [3, 12] and y.stop_gradient
