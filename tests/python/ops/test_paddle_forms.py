"""Calls that Paddle 3.3 takes beyond its documented signatures, with the results that it gives."""

import collections
import itertools
import math
import pickle
import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock.nn import functional as F

T = paddle.to_tensor


@pytest.fixture
def x():
    return paddle.arange(6.0).reshape([2, 3])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: x.transpose(0, -1), [[0, 3], [1, 4], [2, 5]]),
        (lambda x: paddle.transpose(x, dim0=0, dim1=1), [[0, 3], [1, 4], [2, 5]]),
        (lambda x: x.sum(1, True), [[3], [12]]),
        (lambda x: x.sum(1, False, "int32"), [3, 12]),
        (lambda x: x.gather(1, T([[0, 1], [2, 0]])), [[0, 1], [5, 3]]),
        (lambda x: paddle.gather(input=x, dim=1, index=T([[2, 1]])), [[2, 1]]),
        (lambda x: x.gather(T(1), 1), [1, 4]),
        (lambda x: x.index_select(1, T([2])), [[2], [5]]),
        (lambda x: x[0].tile(dims=[2]), [0, 1, 2, 0, 1, 2]),
        (lambda x: x.norm(ord=1, dim=1), [3, 12]),
        (lambda x: paddle.where(x > 3, input=x, other=-1.0), [[-1, -1, -1], [-1, 4, 5]]),
        (lambda x: paddle.linspace(0, end=1, steps=3), [0, 0.5, 1]),
        (lambda x: paddle.eye(n=1, m=2), [[1, 0]]),
    ],
)
def test_pytorch_spellings(x, call, expected):
    assert call(x).tolist() == expected


@pytest.mark.parametrize(
    "call", [lambda x: x.max(dim=1), lambda x: x.min(dim=1), lambda x: x.split(3, dim=1)]
)
def test_pytorch_keywords_are_refused_where_the_meaning_differs(x, call):
    with pytest.raises(TypeError, match="'dim'"):
        call(x)


def test_separate_sizes_may_be_integers_of_any_type(x):
    made = paddle.zeros(2, np.int64(3))
    assert (made.shape, made.dtype) == ([2, 3], paddle.float32)
    assert x.reshape(3, T(2)).shape == [3, 2] and x.tile(2, np.int32(2)).shape == [4, 6]
    assert paddle.zeros(2, np.int32).dtype == paddle.int32
    with pytest.raises(TypeError, match="dtype"):
        paddle.zeros([2], np.int64(3))


def test_a_numpy_value_with_no_plain_form_is_no_shape():
    with pytest.raises(TypeError, match="shape"):
        paddle.zeros(np.longdouble(1))


def test_float_means_float64(x):
    assert x.astype(float).dtype == paddle.zeros([1], "float").dtype == paddle.float64


def test_plain_floats_do_not_widen_a_list_of_tensors():
    assert T([T(1.0), 2.5]).dtype == paddle.float32
    assert T([T(1.0, "float64"), 2.5]).dtype == paddle.float64


def test_numpy_numbers_in_a_list_count_as_plain_ones():
    assert (T([np.int32(1)]).dtype, T([np.float16(1)]).dtype) == (paddle.int64, paddle.float32)
    assert T(np.int32(1)).dtype == paddle.int32


def test_shape_joins_tuples_and_size_is_callable(x):
    assert (1,) + x.shape == x.shape[:0] + (1, 2, 3) == [1, 2, 3]  # noqa: RUF005
    assert (x.size, x.size(), x.size(-1)) == (6, [2, 3], 3)
    assert type(pickle.loads(pickle.dumps(x.size))) is int


def test_integers_beyond_64_bits_mix_with_floats():
    assert (T(1.0, "float64") / math.factorial(25)).item() == 1 / float(math.factorial(25))
    with pytest.raises(ValueError, match="64 bits"):
        T(1) * 2**64


@pytest.mark.parametrize(
    "copy", [lambda x: x.expand([2, 3]), lambda x: x[:1].expand([2, 3]), lambda x: x.cast(x.dtype)]
)
def test_expand_and_cast_give_copies(x, copy):
    y = copy(x)
    y[0, 0] = 9
    assert x[0, 0].item() == 0 and y[1, 0].item() != 9


def test_a_scalar_tensor_indexes_as_an_integer_does(x):
    for i in paddle.arange(2):
        x[i][np.array(0)] = -1
    assert x[:, 0].tolist() == [-1, -1]


def test_writes_to_a_tensor_shared_through_dlpack_are_counted(x):
    version = x.inplace_version
    paddle.from_dlpack(x).add_(1)
    assert x.inplace_version > version and x[0, 0].item() == 1


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_a_bound_of_one_element_clips_like_a_number(dtype):
    y = T(3.0).clip(T([1], dtype), T([2], dtype))
    assert (y.tolist(), y.dtype) == (2, paddle.float32)


def test_out_becomes_the_leaf_that_requires_grad_asks_for():
    out = paddle.zeros([2])
    (paddle.ones([2], out=out, requires_grad=True, pin_memory=0) * 2).backward()
    assert out.grad.tolist() == [2, 2]


def test_any_non_zero_byte_is_true():
    mask = T(np.array([255, 0, 2], "uint8").view(bool))
    assert (mask.sum().item(), (~mask).tolist()) == (2, [False, True, False])


def test_rows_reverse_and_modes_may_be_numbers(x):
    assert [row.item(0) for row in reversed(x)] == [3, 0]
    with paddle.set_grad_enabled(0):
        assert not paddle.is_grad_enabled()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (bool, "bool"),
        (int, "int"),
        (float, "float"),
        (paddle.Tensor.item, "item"),
        (lambda x: x > x.T, "greater_than"),
        (lambda x: x >= x.T, "greater_equal"),
    ],
)
def test_errors_name_what_was_called(x, call, name):
    with pytest.raises(ValueError, match=rf"\) {name}\b.*\[2, 3\]"):
        call(x)


def test_an_empty_batch_reshapes_as_any_other():
    assert paddle.zeros([0, 2, 3]).reshape([0, -1]).shape == [0, 6]
    assert paddle.zeros([4, 0, 3]).reshape([4, -1]).shape == [4, 0]
    with pytest.raises(ValueError, match="no single size"):
        paddle.zeros([0, 0, 3]).reshape([0, -1])


def test_arange_counts_in_its_own_dtype():
    assert len(paddle.arange(1, 1.3, 0.1)) == 3
    assert len(paddle.arange(1, 1.3, 0.1, "float64")) == 4


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: paddle.full([1], math.inf, "int64"), ValueError, "full.*inf"),
        (lambda: T([1]).fill_(1e30), ValueError, r"fill_.*1e\+30"),
        (lambda: T([5]).divide_(T([[2]]), rounding_mode="floor"), ValueError, "1, 1"),
        (lambda: T([5]).divide_(2.5, rounding_mode="floor"), TypeError, "divide_.*float32"),
        (lambda: paddle.assign(T([1]), [0]), TypeError, "assign.*list"),
    ],
)
def test_what_does_not_fit_its_destination_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (3.0, "3."),
        ([0.1, 3], "[0.10000000, 3.        ]"),
        ([math.nan, math.inf, -1.5], "[ nan       ,  inf.      , -1.50000000]"),
        ([True, False], "[True , False]"),
        ([1 - 2j], "[(1.00000000-2.00000000j)]"),
        (np.arange(2000), "[0   , 1   , 2   , ..., 1997, 1998, 1999]"),
    ],
)
def test_values_print_as_in_paddle(data, text):
    assert repr(T(data)).endswith(f"\n       {text})")


def test_the_parts_of_a_split_are_copies():
    x = paddle.ones([4])
    for part in [*paddle.split(x, 2), *paddle.split(x, [1, -1]), *x.chunk(2)]:
        part.zero_()
    assert x.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("mode", ["floor", "trunc"])
def test_a_rounded_quotient_has_no_gradient(x, mode):
    x.stop_gradient = False
    assert (x // 2).stop_gradient and paddle.divide(x, x + 1, rounding_mode=mode).stop_gradient
    y = x.clone()
    y.divide_(x + 1, rounding_mode=mode)
    (y + x).backward()
    assert x.grad.tolist() == [[1, 1, 1]] * 2


@pytest.mark.parametrize("find", [lambda x, out: paddle.nonzero(x, True, out=out), paddle.where])
def test_out_takes_the_coordinates_that_a_tuple_holds(find):
    out = paddle.zeros([3, 2], "int64")
    rows, columns = find(T([[True, False], [True, True]]), out=out)
    assert (rows.tolist(), columns.tolist()) == ([0, 1, 1], [0, 0, 1])
    assert out.tolist() == [[0, 0], [1, 0], [1, 1]]


@pytest.mark.parametrize("form", [iter, collections.deque, lambda x: map(int, x)])
def test_widths_may_be_any_sequence_or_iterator(form):
    assert F.pad(paddle.ones([1, 1, 2, 2]), form([1, 2, 0, 1])).shape == [1, 1, 3, 5]


def test_widths_must_have_an_order_and_an_end():
    for unordered in ({1, 2}, {1: 1, 2: 2}, b"12"):
        with pytest.raises(TypeError, match="'pad' must be"):
            F.pad(paddle.ones([1, 1, 2]), unordered)
    with pytest.raises(ValueError, match="pad must be shorter"):
        F.pad(paddle.ones([1, 1, 2]), itertools.count())


def test_an_overload_is_not_chosen_for_more_arguments_than_it_takes():
    images = paddle.randn([2, 4, 3, 3])
    results = [paddle.nn.GroupNorm(2, 4, epsilon)(images).tolist() for epsilon in (0.5, T(0.5))]
    assert results[0] == results[1]


def test_functions_can_be_weak_keys():
    assert weakref.WeakKeyDictionary({F.pad: 1})[F.pad] == 1
