"""The Tensor object: making one from data, reading it back, and sharing its memory."""

import copy
import gc
import inspect
import pickle
import pydoc
import weakref

import numpy as np
import pytest

import oarlock as paddle

NUMPY_DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (True, "bool", True),
        (2**53 + 1, "int64", 2**53 + 1),
        ([1, 2.5], "float32", [1, 2.5]),
        ([], "float32", []),
        ([1j], "complex64", [1j]),
        (range(2), "int64", [0, 1]),
        (np.float64(0.1), "float64", 0.1),
        ([paddle.to_tensor(1.0, "float64")] * 2, "float64", [1, 1]),
        ([paddle.to_tensor(1.5, "bfloat16")], "bfloat16", [1.5]),
        (np.array([0x3FC0], "uint16"), "bfloat16", [1.5]),
    ],
)
def test_to_tensor_picks_the_dtype(data, dtype, values):
    tensor = paddle.to_tensor(data)
    assert (tensor.dtype, tensor.tolist()) == (getattr(paddle, dtype), values)


def test_arrays_of_any_layout_are_copied():
    plain = np.arange(12, dtype="float32").reshape(3, 4)
    unaligned = np.frombuffer(b"\0" + plain.tobytes(), "float32", offset=1).reshape(3, 4)
    for array in [
        plain.T,
        plain[::-1, ::2],
        plain.astype(">f4"),
        unaligned,
        np.broadcast_to(plain[0], (2, 4)),
    ]:
        assert paddle.to_tensor(array).tolist() == array.tolist()
    tensor = paddle.to_tensor(plain)
    plain[:] = tensor.numpy()[:] = -1
    assert tensor.sum().item() == 66
    assert paddle.to_tensor(np.array([7], "uint32"), "int64").tolist() == [7]
    assert paddle.to_tensor(np.array([7], "uint16"), "float32").tolist() == [7]


@pytest.mark.parametrize(
    "data", [[[1], [2, 3]], "text", None, [object()], np.ones(1, "uint32"), 2**70]
)
def test_data_that_no_tensor_holds_is_refused(data):
    with pytest.raises((TypeError, ValueError), match="to_tensor"):
        paddle.to_tensor(data)


def test_sixteen_bit_floats_round_as_numpy_does():
    every = np.arange(1 << 16, dtype="uint16").view("float16")
    np.testing.assert_array_equal(
        paddle.to_tensor(every).astype("float32").numpy(), every.astype("float32")
    )
    ordered = every[:0x7C00].astype("float64")
    halfway = (ordered[1:] + ordered[:-1]) / 2
    wide = np.concatenate(
        [halfway, halfway * (1 + 1e-12), -halfway * (1 - 1e-12), [65519.9, 65520]]
    )
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(
            paddle.to_tensor(wide).astype("float16").numpy(), wide.astype("float16")
        )
    assert paddle.to_tensor([1 + 2**-8, 1 + 3 * 2**-8], "bfloat16").tolist() == [1, 1 + 2**-6]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES.split())
def test_dlpack_shares_memory_both_ways(dtype):
    array = np.zeros((3, 4), dtype)
    tensor = paddle.from_dlpack(array[::-1, 1::2])
    tensor[0, 0] = 1
    assert array[2, 1] == 1 and np.count_nonzero(array) == 1
    back = np.from_dlpack(tensor.T)
    assert back.dtype == array.dtype and np.shares_memory(back, array)
    np.testing.assert_array_equal(back, array[::-1, 1::2].T)


def test_shared_memory_lives_as_long_as_either_side():
    array = np.arange(1000.0)
    watch, tensor = weakref.ref(array), paddle.from_dlpack(array)
    del array
    assert watch() is not None
    lent = np.from_dlpack(tensor * 2)
    del tensor
    paddle.zeros([1000], "float64")
    assert watch() is None and lent[-1] == 1998


def test_dlpack_protects_read_only_and_tracked_memory():
    array = np.ones(3)
    array.flags.writeable = False
    paddle.from_dlpack(array).zero_()
    assert array.all()
    with pytest.raises(ValueError, match="read-only"):
        paddle.from_dlpack(array, copy=False)
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(paddle.to_tensor([1.0], stop_gradient=False))
    bits = paddle.ones([2], "bfloat16")
    paddle.from_dlpack(bits.__dlpack__()).add_(1)
    assert bits.tolist() == [2, 2]


def test_overlapping_writes_read_the_old_values():
    array = np.arange(5000.0)
    paddle.from_dlpack(array[1:]).add_(paddle.from_dlpack(array[:-1]))
    np.testing.assert_array_equal(array[1:], np.arange(1, 9999, 2))
    square = paddle.arange(4).reshape([2, 2])
    assert square.add_(square.T).tolist() == [[0, 3], [3, 6]]
    with pytest.raises(ValueError, match="share memory"):
        paddle._C.broadcast_view(paddle.ones([1]), [3]).add_(1)


def test_python_protocols():
    x = paddle.to_tensor([[1.5, 2.0]])
    assert (len(x), x.ndim, x.size, x.shape, x.item(1), x.item(0, 0)) == (1, 2, 2, [1, 2], 2, 1.5)
    assert x.shape == (1, 2) and x.place == paddle.CPUPlace() and x.name == x.name != x[0].name
    assert (float(x[0, 0]), int(x[0, 0]), bool(x[0, 0]), f"{x[0, 0]:.2f}") == (1.5, 1, True, "1.50")
    assert [row.tolist() for row in x] == np.asarray(x).tolist() == [[1.5, 2]]
    assert "abc"[paddle.to_tensor(1)] == "b" and {x: 1}[x] == 1
    assert (x @ x.T).item() == (np.array([[1.5, 2]], "float32") @ x.T).item() == 6.25
    assert (np.float64(2) * x).dtype == paddle.float32
    assert (
        repr(x) == "Tensor(shape=[1, 2], dtype=float32, place=Place(cpu), stop_gradient=True,\n"
        "       [[1.50000000, 2.        ]])"
    )
    with pytest.raises(ValueError, match=r"\[1, 2\]"):
        bool(x)
    alias = x
    x += 1
    assert alias.item(0) == 1.5


def test_copies_and_pickles_are_independent():
    x = paddle.to_tensor([1.5], "bfloat16", stop_gradient=False)
    for twin in [copy.deepcopy(x), pickle.loads(pickle.dumps(x))]:
        assert (twin.tolist(), twin.dtype, twin.stop_gradient) == ([1.5], paddle.bfloat16, False)
        twin.detach().zero_()
    assert x.item() == 1.5
    assert pickle.loads(pickle.dumps([paddle.int8, paddle.tanh])) == [paddle.int8, paddle.tanh]


def test_a_cycle_through_an_attribute_is_collected():
    x = paddle.ones([1])
    x.itself = x
    watch = weakref.ref(x)
    del x
    gc.collect()
    assert watch() is None


def test_functions_take_keywords_aliases_and_out():
    x = paddle.ones(2, 3)
    assert x.reshape(3, 2).shape == [3, 2] and paddle.sum(input=x, dim=1, name="s").tolist() == [
        3,
        3,
    ]
    out = paddle.empty([2, 3])
    assert paddle.add(x, x, alpha=2, out=out) is out and out.min().item() == 3
    assert not paddle.zeros([1], device="cpu", requires_grad=True).stop_gradient
    assert x.scale_(2) is x and x.astype(np.float32) is x


def test_help_shows_signature_and_docstring():
    assert list(inspect.signature(paddle.ones([1]).max).parameters)[:2] == ["axis", "keepdim"]
    text = pydoc.render_doc(paddle.logsumexp, renderer=pydoc.plaintext)
    assert "logsumexp(x, axis=None, keepdim=False" in text and "without overflow" in text


@pytest.mark.parametrize("copy", [lambda x: x.clone(), lambda x: x.astype("float64")])
def test_a_copy_of_a_transposed_tensor_can_be_written_through_a_reshape(copy):
    y = copy(paddle.zeros([2, 3]).T)
    y.reshape([-1])[1] = 1
    assert y.tolist() == [[0, 1], [0, 0], [0, 0]]
