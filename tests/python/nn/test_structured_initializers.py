"""Initializers with a structure, those for all parameters, and those that are put off."""

import numpy as np
import pytest

import oarlock as P
from oarlock import nn
from oarlock.nn import initializer


def made(shape, start):
    return P.create_parameter(shape, "float32", default_initializer=start)


@pytest.mark.parametrize("shape", [[3, 5], [5, 3], [4, 2, 3]])
def test_orthogonal(shape):
    matrix = made(shape, initializer.Orthogonal(2.0)).numpy().reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_orthogonal_favours_no_sign():
    P.seed(0)
    corners = [float(made([2, 2], initializer.Orthogonal())[0, 0]) for _ in range(60)]
    assert 15 < sum(corner > 0 for corner in corners) < 45


def test_dirac_filters_pass_their_input_on():
    x = P.randn([1, 4, 3, 3])
    layer = nn.Conv2D(4, 4, 3, padding=1, groups=2, weight_attr=initializer.Dirac(2))
    np.testing.assert_allclose(layer(x).numpy(), x.numpy(), atol=1e-6)


def test_bilinear_has_paddles_values():
    tent = np.array([[1, 5, 7], [3, 11, 11], [3, 7, 5]]) / 16
    np.testing.assert_allclose(made([2, 1, 3, 3], initializer.Bilinear()).numpy(), [[tent]] * 2)


def test_gains():
    assert initializer.calculate_gain("leaky_relu", 1) == initializer.calculate_gain("conv2d") == 1
    assert initializer.calculate_gain("leaky_relu") == pytest.approx(1.41414286)


def test_a_global_initializer_replaces_defaults_but_not_attrs():
    initializer.set_global_initializer(initializer.Constant(3), initializer.Constant(2))
    try:
        norm, linear = nn.BatchNorm1D(1), nn.Linear(1, 1, initializer.Constant(7))
    finally:
        initializer.set_global_initializer(None)
    assert [float(p) for p in norm.parameters() + linear.parameters()] == [3, 2, 0, 1, 7, 2]
    assert float(nn.Linear(1, 1).bias) == 0


def test_lazy_parameters_draw_only_when_asked():
    P.seed(1)
    eager = nn.Linear(2, 3)
    P.seed(1)
    with P.LazyGuard():
        lazy = nn.Linear(2, 3)
    assert not any(p._is_initialized() for p in lazy.parameters())
    lazy.weight.initialize()
    lazy.bias.set_value(P.ones([3]))
    assert lazy.weight.tolist() == eager.weight.tolist()
    assert all(p._is_initialized() for p in lazy.parameters() + nn.Linear(1, 1).parameters())


@pytest.mark.parametrize(
    ("name", "arguments", "start"),
    [
        ("constant_", [3], initializer.Constant(3)),
        ("ones_", [], initializer.Constant(1)),
        ("zeros_", [], initializer.Constant(0)),
        ("uniform_", [], initializer.Uniform(0, 1)),
        ("normal_", [1, 2], initializer.Normal(1, 2)),
        ("trunc_normal_", [1, 2, 0, 3], initializer.TruncatedNormal(1, 2, 0, 3)),
        ("kaiming_normal_", [1], initializer.KaimingNormal(nonlinearity="linear")),
        ("kaiming_uniform_", [0, "fan_out"], initializer.KaimingUniform(mode="fan_out")),
        ("xavier_normal_", [2], initializer.XavierNormal(gain=2)),
        ("xavier_uniform_", [2, 5], initializer.XavierUniform(5, gain=2)),
        ("orthogonal_", [2], initializer.Orthogonal(2)),
        ("dirac_", [2], initializer.Dirac(2)),
    ],
)
def test_the_functions_of_nn_init(name, arguments, start):
    x = P.full([4, 2, 3], 9.0)
    P.seed(2)
    assert getattr(nn.init, name)(x, *arguments) is x
    P.seed(2)
    assert x.tolist() == made([4, 2, 3], start).tolist()


def test_eye():
    assert nn.init.eye_(P.ones([2, 3])).tolist() == [[1, 0, 0], [0, 1, 0]]


def test_a_lazy_parameter_is_nan_until_it_has_values():
    with P.LazyGuard():
        layer = P.nn.Linear(2, 2)
    assert layer(P.ones([1, 2])).isnan().all() and not layer.weight._is_initialized()
    layer.weight.get_tensor()._share_data_with(P.ones([2, 2]).get_tensor())
    assert layer.weight._is_initialized()
