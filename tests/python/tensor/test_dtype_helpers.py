"""The limits of dtypes, and the casts and constructors that are named after them."""

import numpy as np
import pytest

import oarlock as paddle


@pytest.mark.parametrize("name", ["float16", "float32", "float64", "complex64", "complex128"])
def test_finfo(name):
    ours, numpy = paddle.finfo(getattr(paddle, name)), np.finfo(name)
    for field in ("min", "max", "eps", "tiny", "smallest_normal", "bits"):
        assert getattr(ours, field) == float(getattr(numpy, field))
    assert ours.resolution == pytest.approx(10.0**-numpy.precision, abs=0)


def test_the_limits_of_bfloat16_are_its_own():
    limits = paddle.finfo("bfloat16")
    x = paddle.to_tensor([limits.max, 1 + limits.eps, 1 + limits.eps / 4], "bfloat16")
    assert x.tolist() == [limits.max, 1 + limits.eps, 1]
    assert (x[0] * (1 + limits.eps)).isinf()


def test_iinfo_and_dtypes_of_the_wrong_kind():
    assert (paddle.iinfo(paddle.long).max, paddle.iinfo("uint8").min) == (2**63 - 1, 0)
    for limits, name in [(paddle.iinfo, "bool"), (paddle.iinfo, "float32"), (paddle.finfo, "int8")]:
        with pytest.raises(ValueError, match=name):
            limits(name)


@pytest.mark.parametrize(
    "name", ["short", "int", "long", "half", "float", "double", "cfloat", "cdouble", "bool"]
)
def test_a_cast_has_the_dtype_of_its_name(name):
    y = getattr(paddle.to_tensor([0, 1], "uint8"), name)()
    assert (y.dtype, y.tolist()) == (getattr(paddle, name), [0, 1])
    assert y.type_as(y) is y


def test_typed_constructors_take_data_or_sizes():
    assert paddle.LongTensor([2**60 + 1]).tolist() == [2**60 + 1]
    assert paddle.IntTensor(np.ones(2)).dtype == paddle.int32
    assert (paddle.HalfTensor(2, 3).shape, paddle.FloatTensor().shape) == ([2, 3], [0])


def test_the_module_of_tensors_makes_tensors():
    x = paddle.tensor([1.0], requires_grad=True)
    assert (x.tolist(), x.stop_gradient) == ([1], False)
    assert paddle.tensor.concat is paddle.cat


def test_a_static_function_sees_a_patch_of_the_callable_module(monkeypatch):
    static = paddle.jit.to_static(lambda x: paddle.tensor.abs(x) + paddle.tensor(1.0))
    x = paddle.to_tensor([-3.0])
    assert [static(x).item() for _ in range(3)] == [4] * 3
    monkeypatch.setattr(paddle.tensor, "abs", paddle.square)
    assert static(x).item() == 10


def test_shapes_broadcast_with_unknown_sizes():
    assert paddle.broadcast_shapes([-1, 1, -1], [4, 3], []) == [-1, 4, 3]
    with pytest.raises(ValueError, match="do not broadcast"):
        paddle.broadcast_shape([2], [3])
