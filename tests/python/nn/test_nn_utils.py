"""nn.utils, and the spectral norm as a layer."""

import copy
import math

import numpy as np
import pytest

import oarlock as P
from oarlock import nn


@pytest.mark.parametrize(("dim", "axes"), [(0, (1, 2)), (-2, (0, 2)), (None, None), (-1, None)])
def test_weight_norm_splits_length_from_direction(dim, axes):
    layer, x = nn.Conv1D(2, 3, 4, bias=False), P.randn([1, 2, 5])
    weight, y = layer.weight.numpy(), layer(x).numpy()
    nn.utils.weight_norm(layer, dim=dim)
    assert list(layer.state_dict()) == ["weight_v", "weight_g"]
    np.testing.assert_allclose(layer.weight_g.numpy(), np.sqrt((weight**2).sum(axes)), rtol=1e-6)
    twin = copy.deepcopy(layer)
    twin.weight_g.set_value(twin.weight_g * 2)
    twin.weight_v.set_value(twin.weight_v * 5)
    np.testing.assert_allclose(twin(x).numpy(), 2 * y, atol=1e-5)
    layer(x).sum().backward()
    assert abs(float((layer.weight_v.grad * layer.weight_v).sum())) < 1e-5

    nn.utils.remove_weight_norm(twin)
    assert list(twin.state_dict()) == ["weight"]
    np.testing.assert_allclose(twin(x).numpy(), 2 * y, atol=1e-5)


def test_a_weight_has_one_norm_at_most():
    layer = nn.utils.weight_norm(nn.Linear(2, 2))
    with pytest.raises(RuntimeError, match="already"):
        nn.utils.weight_norm(layer)
    with pytest.raises(ValueError, match="no weight_norm of 'bias'"):
        nn.utils.remove_weight_norm(layer, "bias")


def test_spectral_norm_converges_in_training_and_rests_in_eval():
    layer, x = nn.Linear(2, 3), P.ones([1, 2])
    layer.weight.set_value(P.to_tensor([[3.0, 0, 0], [0, 1, 0]]))
    nn.utils.spectral_norm(layer)
    assert list(layer.state_dict()) == ["bias", "weight_orig", "weight_u", "weight_v"]
    start = layer.weight_u.tolist()
    layer.eval()(x)
    assert layer.weight_u.tolist() == start
    sum(layer.train()(x).sum() for _ in range(20)).backward()
    np.testing.assert_allclose(layer(x).numpy(), [[1, 1 / 3, 0]], atol=1e-6)
    assert layer.weight_orig.grad is not None


def test_the_spectral_norm_layer_divides_by_the_largest_singular_value():
    weight = np.arange(24, dtype="float32").reshape(2, 3, 4)
    largest = np.linalg.norm(weight.transpose(1, 0, 2).reshape(3, 8), 2)
    result = nn.SpectralNorm([2, 3, 4], dim=1, power_iters=10)(P.to_tensor(weight))
    np.testing.assert_allclose(result.numpy(), weight / largest, rtol=1e-5)


def with_gradients(*gradients):
    leaves = [P.zeros([len(values)], requires_grad=True) for values in gradients]
    for leaf, values in zip(leaves, gradients, strict=True):
        leaf.grad = P.to_tensor(values)
    return leaves


@pytest.mark.parametrize(("p", "norm"), [(2, 13), (1, 19), ("inf", 12)])
def test_clip_grad_norm(p, norm):
    leaves = with_gradients([3.0, -4.0], [12.0])
    unused = P.zeros([1], requires_grad=True)
    assert float(nn.utils.clip_grad_norm_([*leaves, unused], 100, p)) == pytest.approx(norm)
    assert leaves[1].grad.tolist() == [12]
    nn.utils.clip_grad_norm_(iter(leaves), 2, p)
    np.testing.assert_allclose(leaves[0].grad.numpy(), [6 / norm, -8 / norm], rtol=1e-6)


def test_clip_grad_value_and_gradients_that_are_not_finite():
    (leaf,) = with_gradients([math.inf, -4.0, 1.0])
    with pytest.raises(RuntimeError, match="is inf"):
        nn.utils.clip_grad_norm_(leaf, 1, error_if_nonfinite=True)
    nn.utils.clip_grad_value_(leaf, 2)
    assert leaf.grad.tolist() == [2, -2, 1]


def test_parameters_as_one_vector():
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(P.arange(6.0), layer.parameters())
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, 1], [2, 3]], [4, 5])
    assert nn.utils.parameters_to_vector(layer.parameters()).tolist() == list(range(6))
    with pytest.raises(ValueError, match="6 elements"):
        nn.utils.vector_to_parameters(P.arange(7.0), layer.parameters())


def test_clipping_changes_the_gradient_that_a_program_holds():
    w = P.ones([2], requires_grad=True)
    (w * 8).sum().backward()
    held = w.grad
    nn.utils.clip_grad_value_(w, 4)
    assert held.tolist() == [4, 4]
    nn.utils.clip_grad_norm_(w, 1, math.inf)
    assert held.tolist() == w.grad.tolist() == pytest.approx([1, 1])
