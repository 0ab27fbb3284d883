"""What a tensor tells about its memory, and the methods that give it other memory."""

import copy
import ctypes

import numpy as np
import pytest

import oarlock as paddle


def counting(*shape, stop_gradient=True):
    values = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    return paddle.to_tensor(values, stop_gradient=stop_gradient)


def test_the_address_is_that_of_the_first_element():
    x = counting(2, 3)
    assert x[1].data_ptr() - x.data_ptr() == x[1].offset == 12
    assert ctypes.c_float.from_address(x[1, 1:].data_ptr()).value == 4
    assert (x.T.stride(), x.stride(0), x.itemsize) == ([1, 3], 3, 4)
    assert paddle.zeros([0]).data_ptr() == 0


def test_memory_is_as_the_strides_say_once_its_address_is_known():
    y = paddle.nn.functional.conv2d(counting(1, 2, 3, 3), counting(4, 2, 1, 1))
    memory = (ctypes.c_float * y.size).from_address(y.data_ptr())
    assert list(memory) == y.flatten().tolist()


def test_a_static_function_that_reads_an_address_is_not_replayed():
    address = paddle.jit.to_static(lambda x: x.data_ptr())
    tensors = [counting(3) for _ in range(4)]
    assert [address(x) for x in tensors] == [x.data_ptr() for x in tensors]


def test_the_device_is_a_name_that_functions_take():
    x = counting(2)
    assert (x.device, x.device.type, x.device.index, x.get_device()) == ("cpu", "cpu", None, -1)
    assert x.to(x.device) is x and paddle.zeros([1], device=x.device).place == x.place
    assert copy.deepcopy(paddle.device("cuda", 1)).index == 1
    with pytest.raises(NotImplementedError, match="pinned"):
        x.pin_memory()


def test_a_dense_tensor_writes_in_place_or_replaces_the_memory():
    w = paddle.create_parameter([2], "float32")
    view = w.detach()
    w.value().get_tensor().set(np.float32([1, 2]), paddle.CPUPlace())
    assert view.tolist() == np.array(w.get_tensor()).tolist() == [1, 2]
    w.get_tensor().set(np.ones((1, 3)), paddle.CPUPlace())
    assert (w.shape, w.dtype, w.stop_gradient) == ([1, 3], paddle.float64, False)
    assert view.tolist() == [1, 2]


def test_a_parameter_can_give_up_its_memory_and_train_again():
    w = paddle.create_parameter([2], "float32")
    optimizer = paddle.optimizer.SGD(1.0, parameters=[w])
    w._clear_data()
    assert not w._is_initialized()
    source = counting(2)
    w.get_tensor()._share_data_with(source.get_tensor())
    w.sum().backward()
    assert w._grad_ivar().tolist() == [1, 1]
    optimizer.step()
    assert source.tolist() == w.tolist() == [-1, 0]


def test_clearing_a_saved_tensor_leaves_its_graph_whole():
    x = counting(3, stop_gradient=False)
    y = x * 2
    loss = (y * y).sum()
    y._clear_data()
    loss.backward()
    assert x.grad.tolist() == [0, 8, 16]


def test_a_part_of_a_buffer_is_shared_in_the_shape_of_the_receiver():
    buffer, x = counting(8), paddle.zeros([2, 2])
    buffer._slice(2, 6)._share_buffer_to(x)
    buffer[3] = 9
    assert x.tolist() == [[2, 9], [4, 5]]
    assert x._is_shared_buffer_with(buffer) and not x._is_shared_buffer_with(counting(8))
    with pytest.raises(IndexError, match="leaves a memory of 8"):
        buffer._share_buffer_to(paddle.zeros([9]))


def test_set_and_resize():
    x, source = counting(2), counting(6)
    assert x.set_(source, [2, 2], [1, 2], 4) is x
    source[1] = 9
    assert x.tolist() == [[9, 3], [2, 4]]
    assert x.resize_([3]).tolist() == [9, 3, 2]
    assert x.resize_([2, 2], fill_zero=True).tolist() == [[9, 3], [2, 0]]
    assert x.set_().shape == [0]


def test_as_strided_reaches_the_gradient_of_the_whole_base():
    x = counting(6, stop_gradient=False)
    y = (x * 1)[:2].as_strided([2, 2], [1, 1], 8)
    assert y.tolist() == [[2, 3], [3, 4]]
    y.sum().backward()
    assert x.grad.tolist() == [0, 0, 1, 2, 1, 0]
    part = counting(6)[:2].detach().requires_grad_()
    with pytest.raises(ValueError, match="not in the graph"):
        part.as_strided([3], [1])


def test_as_strided_of_an_input_counts_from_its_memory_in_every_static_call():
    first = paddle.jit.to_static(lambda x: x.as_strided([2], [1]) + 0)
    for x in (counting(4), counting(4), counting(4), counting(8)[4:]):
        assert first(x).tolist() == [0, 1]


def test_overlapping_windows_follow_a_write_to_their_base_and_refuse_their_own():
    x = counting(4, stop_gradient=False)
    base = x * 1
    windows = base.unfold(0, 2, 1)
    base.scale_(3)
    windows.sum().backward()
    assert windows.tolist() == [[0, 3], [3, 6], [6, 9]]
    assert x.grad.tolist() == [3, 6, 6, 3]
    with pytest.raises(ValueError, match="share memory"):
        counting(4).unfold(0, 2, 1).add_(paddle.ones([3, 2]))


def test_changes_of_dtype_axes_and_history_keep_the_object():
    x = counting(2, 3, stop_gradient=False)
    y = x * 2
    assert y.cast_("float64") is y.transpose_([1, 0]) is y
    assert (y.shape, y.dtype) == ([3, 2], paddle.float64)
    y.sum().backward()
    assert x.grad.tolist() == [[2] * 3] * 2
    assert y.detach_() is y and y.is_leaf and y.stop_gradient and y.grad_fn is None


def test_grad_fn_leads_to_the_leaves():
    x = counting(2, stop_gradient=False)
    y = x.exp()
    assert y.grad_fn.name() == "exp"
    assert [node.node_ptr() for node in y.grad_fn.next_functions] == [x.grad_fn.node_ptr()]


def test_the_parts_of_a_row_sparse_gradient():
    table = counting(5, 2, stop_gradient=False)
    paddle.nn.functional.embedding(paddle.to_tensor([3]), table, sparse=True).sum().backward()
    parts = table.grad.get_selected_rows()
    assert (parts.rows(), parts.height(), parts.get_tensor().shape()) == ([3], 5, [1, 2])
