"""What the op table leaves out for the relatives of relu: tails, kinks, NaN and layers."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn

SMOOTH = {
    **{name: getattr(F, name) for name in ("elu", "selu", "softplus", "log_sigmoid", "mish")},
    **{name: getattr(F, name) for name in ("softsign", "hardswish", "hardsigmoid", "relu6")},
    "celu": lambda x: F.celu(x, 0.25),
    "steep softplus": lambda x: F.softplus(x, 100),
    "swish": F.swish,
}


def derivatives(function, points, dtype, orders):
    x = paddle.to_tensor(np.array(points, dtype), stop_gradient=False)
    found = [function(x)]
    while len(found) <= orders and found[-1] is not None:
        found += paddle.grad(found[-1].sum(), x, create_graph=True, allow_unused=True)
    return [y.numpy() for y in found if y is not None]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", SMOOTH)
def test_four_orders_are_finite_at_any_size(name, dtype, set_flags):
    set_flags(check_nan_inf=True, check_nan_inf_level=0)
    sizes = np.array([0, 1e-30, 1, 3, 20, 21, 50, 89, 200, 800, 1e10, 1e30])
    for order in derivatives(SMOOTH[name], [*sizes, *-sizes], dtype, 4):
        assert np.isfinite(order).all()


@pytest.mark.parametrize("name", SMOOTH)
def test_nan_stays_nan(name):
    assert SMOOTH[name](paddle.to_tensor([np.nan])).isnan()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (F.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
        (lambda x: F.softplus(x, threshold=1000), lambda x: np.logaddexp(0, x)),
        (F.log_sigmoid, lambda x: np.where(x < -40, x, -np.logaddexp(0, -x))),
        (F.mish, lambda x: x * np.tanh(np.logaddexp(0, x))),
    ],
    ids=["elu", "softplus", "log_sigmoid", "mish"],
)
def test_relative_accuracy(function, reference, dtype):
    sizes = np.geomspace(1e-20, 80, 20_000).astype(dtype)
    x = np.concatenate([sizes, -sizes])
    want = reference(x.astype("longdouble"))
    error = np.abs(function(paddle.to_tensor(x)).numpy() / want - 1)
    assert error.max() < 4 * np.finfo(dtype).eps


def test_limits_at_infinity():
    x = paddle.to_tensor([-np.inf, np.inf])
    for function in (F.softplus, F.mish, F.hardswish):
        assert function(x).tolist() == [0, np.inf]
    assert F.elu(x).tolist() == [-1, np.inf]
    assert F.log_sigmoid(x).tolist() == [-np.inf, 0]


def test_softplus_is_smooth_at_zero():
    found = derivatives(F.softplus, [0], "float64", 4)
    np.testing.assert_allclose(np.ravel(found), [np.log(2), 0.5, 0.25, 0, -0.125], atol=1e-15)


def test_a_value_on_a_bound_has_no_gradient():
    assert derivatives(F.relu6, [0, 1, 6], "float32", 1)[1].tolist() == [0, 1, 0]
    assert derivatives(F.hardswish, [-3, 0, 3], "float32", 1)[1].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("layer", "function", "arguments"),
    [
        *((name, name.lower(), ()) for name in ("Silu", "Swish", "Mish", "Softsign", "ReLU6")),
        *((name, name.lower(), ()) for name in ("Hardsigmoid", "Hardswish", "Tanhshrink")),
        *((name, name.lower(), (0.75,)) for name in ("ELU", "CELU", "Hardshrink", "Softshrink")),
        *((name, name.lower(), (1.5, 2.0)) for name in ("SELU", "Softplus", "Hardtanh")),
        ("LogSigmoid", "log_sigmoid", ()),
        ("LeakyReLU", "leaky_relu", (0.2,)),
        ("ThresholdedReLU", "thresholded_relu", (2.0, 0.5)),
        ("LogSoftmax", "log_softmax", (0,)),
        ("GLU", "glu", (0,)),
    ],
)
def test_a_layer_passes_its_arguments_on(layer, function, arguments):
    x = paddle.linspace(-8, 8, 24).reshape([4, 6])
    assert getattr(nn, layer)(*arguments)(x).equal_all(getattr(F, function)(x, *arguments))


def test_prelu_learns_a_slope_for_each_channel():
    layer = nn.PReLU(2, init=0.5)
    y = layer(paddle.to_tensor([[-2.0, 3.0], [-4.0, -1.0]]))
    y.sum().backward()
    assert y.tolist() == [[-1, 3], [-2, -0.5]]
    assert layer.state_dict()["_weight"].grad.tolist() == [-6, -1]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: F.elu(x.astype("int64")), TypeError, "floating"),
        (lambda x: F.selu(x, scale=1), ValueError, "scale"),
        (lambda x: F.celu(x, 0), ZeroDivisionError, "alpha"),
        (lambda x: F.hardtanh(x, 1, -1), ValueError, "above"),
        (lambda x: F.softshrink(x, -1), ValueError, "negative"),
        (lambda x: F.glu(x), ValueError, "odd"),
        (lambda x: F.glu(x.sum()), ValueError, "no axis"),
        (lambda x: F.prelu(x, x[:, 0]), AssertionError, "channels"),
        (lambda x: F.prelu(x, x[0], "CN"), ValueError, "data_format"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(paddle.ones([2, 3]))


def test_what_a_gradient_does_not_read_may_be_overwritten():
    x = paddle.to_tensor([-1.0, 4.0], stop_gradient=False)
    weight, operand = paddle.to_tensor([0.25]), x * 1
    gate, scaled = F.hardsigmoid(operand, 0.5), F.prelu(x, weight)
    for written in (operand, gate, weight):
        written.add_(1)
    assert paddle.grad([F.hardsigmoid(x, 0.125), gate, scaled], x)[0].tolist() == [0.375, 1]
