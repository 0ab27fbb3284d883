"""Changing what a tensor stands for: its shape in place, and its data."""

import numpy as np
import pytest

import oarlock as paddle
from support.saving import ROWS, assert_same, round_trip
from support.static_cases import both_modes


def leaf(values):
    return paddle.to_tensor(values, "float32", stop_gradient=False)


def test_reshaping_in_place_keeps_the_memory_and_the_history():
    x = leaf([[1, 2, 3], [4, 5, 6]])
    y = x * 2
    row = y[0]
    with paddle.no_grad():
        assert y.reshape_(3, 2).unsqueeze_(0).squeeze_().t_() is y
    row[1] = 0
    assert y.tolist() == [[2, 6, 10], [0, 8, 12]]
    (y.flatten_() * paddle.arange(6.0)).sum().backward()
    assert x.grad.tolist() == [[0, 0, 2], [8, 4, 10]]


def test_a_leaf_is_reshaped_only_under_no_grad():
    x = leaf([1, 2])
    with pytest.raises(ValueError, match=r"reshape_.*no_grad"):
        x.reshape_([2, 1])
    with paddle.no_grad():
        x.reshape_([2, 1])
    x.square().sum().backward()
    assert x.is_leaf and x.grad.tolist() == [[2], [4]]


@both_modes
def test_a_static_function_reshapes_in_place(full_graph):
    inner = paddle.jit.to_static(lambda x: (x * 2).flatten_(), full_graph=full_graph)
    outer = paddle.jit.to_static(lambda x: x.unsqueeze_(0) + 1, full_graph=full_graph)
    for _ in range(5):
        x = paddle.randn([2, 3])
        assert_same(inner(x), x.flatten() * 2)
        assert outer(x).shape == x.shape == [1, 2, 3]
    assert paddle.jit.explain(inner).skips > 0 or not full_graph


def test_a_saved_program_reshapes_in_place(tmp_path):
    def function(x):
        y = x.sin()
        y.reshape_([x.shape[0], 2, 2])
        return y + y.shape[1], paddle.shape(y)

    x = paddle.randn([7, 4])
    assert_same(round_trip(tmp_path, function, ROWS)(x), function(x))
    outside = paddle.ones([4])
    with pytest.raises(Exception, match="changes the shape of a tensor from outside"):
        round_trip(tmp_path, lambda x: x + outside.unsqueeze_(0), ROWS)
    with pytest.raises(Exception, match="sets a tensor's data"):
        round_trip(tmp_path, lambda x: setattr(outside, "data", x), ROWS)
    assert outside.shape == [4]


@pytest.mark.parametrize("mode", ["eager", False, True])
def test_an_optimizer_follows_new_data(mode):
    weight = paddle.create_parameter([2], "float32")
    optimizer = paddle.optimizer.SGD(0.25, parameters=[weight])

    def step():
        weight.square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    run = step if mode == "eager" else paddle.jit.to_static(step, full_graph=mode)
    for size in (2, 2, 3):
        old, before = weight.data, weight.tolist()
        weight.data = new = paddle.full([size], 32.0)
        for _ in range(5):
            run()
        assert weight.tolist() == new.tolist() == [1] * size and old.tolist() == before


@both_modes
def test_a_static_function_sets_data(full_graph):
    count = paddle.zeros([2])

    @paddle.jit.to_static(full_graph=full_graph)
    def advance(x):
        before = count * 1
        count.data += x
        count.data = count.data * 2
        return before

    assert [advance(paddle.ones([2]))[0].item() for _ in range(5)] == [0, 2, 6, 14, 30]


def test_a_graph_keeps_the_data_that_it_saved():
    x = leaf([1, 2])
    y = x.square().sum()
    x.data = paddle.zeros([2])
    y.backward()
    assert x.grad.tolist() == [2, 4]
    x.data = paddle.zeros([3])
    assert x.grad is None


def test_an_earlier_view_leaves_new_data_alone():
    x, value = paddle.zeros([100]), leaf([1, 2])
    written, read = x[-2:], x[:2]
    x.data = paddle.zeros([1])
    written[...] = value
    assert x.stop_gradient and x.tolist() == [0]
    x.add_(value[:1])
    assert read.stop_gradient
    written.square().sum().backward()
    assert value.grad.tolist() == [2, 4]


def test_bad_data():
    with pytest.raises(TypeError, match="must be a Tensor"):
        leaf([1]).data = np.ones(1)
    with pytest.raises(ValueError, match="computed"):
        (leaf([1]) * 2).data = paddle.ones([2])


def test_to_and_trainable():
    x = leaf([1.5])
    assert x.to("cpu") is x.to(x) is x and x.to(x.dtype, copy=True) is not x
    assert x.to("cpu", "int32").tolist() == x.to(np.int8, True).tolist() == [1]
    for refused in (lambda: x.cuda(99), lambda: x.to("gpu:99")):
        with pytest.raises(ValueError, match="'gpu:99' is not available"):
            refused()
    x.trainable = False
    assert x.stop_gradient and not x.trainable


@pytest.mark.parametrize("offset", [-9, -1, 0, 2, 9])
def test_a_write_to_a_diagonal_reaches_its_source_and_the_gradients(offset):
    on_it = np.eye(4, 3, offset).T[:, None, :].repeat(2, 1)
    x = paddle.to_tensor(np.ones((3, 2, 4)), stop_gradient=False)
    y = x * 1
    y.diagonal(offset, 2, 0).scale_(5)
    (y * y).sum().backward()
    np.testing.assert_array_equal(y.numpy(), 1 + 4 * on_it)
    np.testing.assert_array_equal(x.grad.numpy(), 2 + 48 * on_it)


def test_diag_and_trace_are_copies():
    x = paddle.ones([1, 1])
    x.diag().zero_()
    x.trace().zero_()
    assert x.item() == 1


def test_view_as_another_dtype():
    array = np.random.default_rng(0).normal(size=(3, 4)).astype("float32")
    x = paddle.to_tensor(array)
    for dtype in ("uint8", "int32", "int64"):
        np.testing.assert_array_equal(x.view(dtype).numpy(), array.view(dtype), strict=True)
    assert paddle.to_tensor([2, 0], "uint8").view("bool").sum().item() == 1
    with pytest.raises(ValueError, match="no whole number of int64"):
        x[:, :3].view(dtype="int64")
    with pytest.raises(ValueError, match="use reshape"):
        x.t().view(12)


def test_kinds_of_dtype():
    for name, kinds in {
        "bool": "",
        "uint8": "i",
        "int64": "i",
        "bfloat16": "f",
        "complex64": "c",
    }.items():
        x = paddle.zeros([1], name)
        assert "i" * x.is_integer() + "f" * x.is_floating_point() + "c" * x.is_complex() == kinds


def test_assign_gives_an_output_of_another_shape_new_memory():
    x, output = leaf([1, 2]), paddle.zeros([3], "int64")
    view = output[:2]
    assert paddle.assign(x, output) is output
    (output * output).sum().backward()
    assert (output.dtype, output.tolist(), x.grad.tolist()) == (paddle.float32, [1, 2], [2, 4])
    output[0] = 7
    assert (x.tolist(), view.tolist()) == ([1, 2], [0, 0])
    with pytest.raises(ValueError, match=r"assign.*no_grad"):
        paddle.assign(leaf([1, 2, 3]), x)
    with pytest.raises(ValueError, match="does not fit"):
        paddle.norm(x, out=paddle.ones([3]))
