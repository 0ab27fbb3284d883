"""Which results share memory with their operands, and writes to tensors that others use."""

import threading

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import explain, to_static
from oarlock.nn import functional as F
from support.static_cases import both_modes


def pairs():
    return paddle.to_tensor(np.array([[1.0, 2], [3, 4]]))


def test_views_of_another_dtype_share_memory():
    x = pairs()
    z = paddle.as_complex(x)
    z[0] = 5 + 6j
    paddle.as_real(z)[1, 0] = 7
    paddle.imag(z)[1] = 8
    assert x.tolist() == [[5, 6], [7, 8]] and paddle.real(z).tolist() == [5, 7]
    x.T.view("int64")[0, 1] = 0
    x.view("uint8")[0, 8:] = 0
    assert z.tolist() == [5, 8j]


def test_view_of_another_dtype_of_a_transposed_result():
    y = pairs().T * 1
    paddle.as_complex(y)[0] = 0
    y.view("float32")[1, :2] = 0
    assert y.tolist() == [[0, 0], [0, 4]]


@pytest.mark.parametrize("source", [lambda x: x.T, lambda x: x.flatten()[1:3]])
def test_copy_in_place_of_a_view_refuses_writes(source):
    z = paddle.as_complex(source(pairs()))
    assert paddle.as_real(z).tolist() == source(pairs()).tolist()
    with pytest.raises(ValueError, match="write to it would be lost"):
        z[...] = 0


def test_write_to_the_bits_of_a_saved_value_is_noticed():
    x = pairs()
    x.stop_gradient = False
    y = x.exp()
    y.view("int64").zero_()
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_another_librarys_write_gives_no_wrong_gradient():
    array, weight = np.ones([2, 2]), nn.Parameter(pairs())
    loss = (weight * paddle.from_dlpack(array)).sum()
    array[...] = 5
    loss.backward()
    assert weight.grad.tolist() == [[1, 1], [1, 1]]
    x = pairs()
    loss = (weight * x).sum()
    array = np.from_dlpack(x)
    loss.backward(retain_graph=True)
    if not array.flags.writeable:  # Before NumPy 2.2.
        return
    array[0, 0] = 5
    with pytest.raises(RuntimeError, match="by a library that shares its memory"):
        loss.backward()


def write_to_parts(x, y):
    z = paddle.complex(x, y)
    paddle.as_real(z)[0, :, 1].multiply_(x[1])
    return z * z


def write_to_numbers(x, y):
    base = paddle.concat([y[0, :1], x.flatten(), y[1, 1:], y[0, 1:]])[1:].detach()
    base[...] = paddle.concat([x.flatten(), y[1]])
    parts = base[1:5].reshape([2, 2])
    paddle.as_complex(parts)[1].multiply_(paddle.complex(y[0, 0], y[0, 1]))
    return base * base, parts


@pytest.mark.parametrize("function", [write_to_parts, write_to_numbers])
def test_gradients_follow_a_write_through_another_dtype(function):
    x, y = pairs() / 4, pairs().T / 3
    x.stop_gradient = y.stop_gradient = False
    assert paddle.autograd.gradcheck(function, [x, y], order=2)


@both_modes
def test_static_views_of_another_dtype(full_graph):
    def rotate(x):
        ones = paddle.ones([2, 2])
        z = paddle.as_complex(x[1:].reshape([2, 2]) if x.size == 5 else x.reshape([2, 2]))
        return paddle.as_real(z * 1j) + ones.view("int32") / 2**30 + x[0]

    static, table = to_static(rotate, full_graph=full_graph), paddle.arange(64.0)
    for start in (0, 4, 8, 12, 16, 1, 2, 3, 5, 6, 7, 20):
        for x in (table[start : start + 4], table.clone()[start : start + 5]):
            assert static(x).tolist() == rotate(x).tolist()
    assert explain(static).skips > 0 or not full_graph


def test_dropout_in_eval_mode_copies():
    x = pairs()
    F.dropout(x, 0.5, training=False).zero_()
    nn.Dropout().eval()(x).zero_()
    assert x.all()
    assert F.dropout(x, 0.0) is x and F.dropout(x, training=False, inplace=True) is x


@pytest.mark.parametrize(
    "write",
    [
        lambda weight, source: weight.copy_(source, False),
        lambda weight, source: weight[...].copy_(source * 1),
        lambda weight, source: paddle.assign(source.detach(), weight),
        lambda weight, source: paddle.assign(source.numpy(), weight),
        lambda weight, source: paddle.abs(source.detach(), out=weight),
    ],
)
def test_parameter_stays_trainable_after_a_copy(write):
    weight, source = nn.Parameter(pairs() * 0), nn.Parameter(pairs())
    write(weight, source)
    (weight * weight).sum().backward()
    assert weight.is_leaf and weight.grad.tolist() == [[2, 4], [6, 8]] and source.grad is None


def test_copy_passes_no_gradient_and_assign_does():
    source = nn.Parameter(pairs())
    assert paddle.zeros([2, 2], "float64").copy_(source).stop_gradient
    weight = nn.Parameter(pairs() * 0)
    paddle.assign(source * 3, weight).sum().backward()
    assert source.grad.tolist() == [[3, 3], [3, 3]] and weight.grad is None


def test_replacing_data_spares_a_running_kernel():
    weight, x = paddle.ones([512, 512]), paddle.ones([64, 512])
    sums = []
    server = threading.Thread(
        target=lambda: sums.extend(float((x @ weight).mean()) for _ in range(300))
    )
    server.start()
    while server.is_alive():
        weight.data = paddle.ones([512, 512]).T
        paddle.full([512, 512], 9.0)  # Takes the memory that was freed.
    assert sums == [512] * 300


def test_a_tensor_can_be_given_its_own_data():
    weight = nn.Parameter(pairs())
    weight.data = weight.to(paddle.float64).contiguous()
    with paddle.no_grad():
        weight.reshape_([2, 2])
    assert weight.tolist() == [[1, 2], [3, 4]]


def test_an_einsum_that_changes_nothing_is_a_view_of_a_row_major_operand():
    x = pairs()
    paddle.einsum("ij->ij", x.T).zero_()
    paddle.einsum("ij->ji", x).zero_()
    paddle.einsum("ij->ij", x)[0] = 0
    assert x.tolist() == [[0, 0], [3, 4]]


@pytest.mark.parametrize("write", [paddle.Tensor.copy_, lambda x, value: paddle.assign(value, x)])
def test_a_copy_of_another_shape(write):
    x, row = pairs(), paddle.to_tensor([[7, 8]], "float64")
    assert write(x[1], row).shape == [1, 2] and x.tolist() == [[1, 2], [7, 8]]
    assert write(x, row) is x and x.tolist() == [[7, 8]]
    weight = nn.Parameter(pairs())
    write(weight, row).sum().backward()
    assert weight.is_leaf and weight.grad.tolist() == [[1, 1]]


def test_a_copy_that_would_miss_shared_memory_is_refused():
    x = pairs()
    with pytest.raises(ValueError, match="others share"):
        x.data.copy_(x[0] * 2)


def test_assign_keeps_fractions_that_its_output_could_not_hold():
    assert paddle.assign(pairs()[0] / 4, paddle.zeros([2], "int64")).tolist() == [0.25, 0.5]


@pytest.mark.parametrize("through_view", [False, True])
def test_gradients_follow_a_write_to_a_detached_channels_last_result(through_view):
    result = F.conv2d(paddle.ones([1, 4, 2, 2]), nn.Parameter(paddle.ones([4, 4, 1, 1])))
    detached, value = result.detach(), nn.Parameter(paddle.ones([]))
    flat = detached.flatten()
    written, read = (flat, detached) if through_view else (detached, flat)
    written[...] = value
    (read.sum() + result.sum()).backward()
    assert value.grad.item() == 16
