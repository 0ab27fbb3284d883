"""Layer.to and its kin."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn


def test_parameters_stay_the_same_objects():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.BatchNorm1D(2))
    model[1].weight = weight = model[0].weight
    name, values = weight.name, weight.numpy()
    model(paddle.randn([3, 2])).sin().sum().backward()
    gradient = weight.grad.numpy()
    assert model.to(dtype="float64") is model
    assert model[0].weight is model[1].weight is weight
    assert {x.dtype for x in model.state_dict().values()} == {paddle.float64}
    assert (weight.name, weight.trainable, model[2]._mean.trainable) == (name, True, False)
    np.testing.assert_array_equal(weight.numpy(), values)
    np.testing.assert_array_equal(weight.grad.numpy(), gradient)


@pytest.mark.parametrize("full_graph", [False, True])
def test_training_goes_on_in_the_new_dtype(full_graph):
    layer = nn.Linear(1, 1)
    optimizer = paddle.optimizer.Adam(0.5, parameters=layer.parameters())

    @paddle.jit.to_static(full_graph=full_graph)
    def step():
        layer.bias.sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    for dtype in ("float32", "float64"):
        layer.astype(dtype)
        for _ in range(4):
            step()
    assert layer.bias.dtype == paddle.float64
    assert layer.bias.item() == pytest.approx(-4, rel=1e-4)


def test_a_graph_from_before_still_runs():
    layer, x = nn.Linear(2, 1), paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)
    y = layer(x)
    layer.to(dtype="float16")
    y.backward()
    np.testing.assert_allclose(x.grad.numpy(), layer.weight.numpy().T, atol=1e-3)


def test_float_skips_integers_and_excluded_layers():
    model = nn.Sequential(nn.Linear(1, 1), nn.LayerNorm(1)).astype("float64")
    model.register_buffer("count", paddle.zeros([], "int64"))
    model.float([nn.LayerNorm])
    dtypes = model.count.dtype, model[0].bias.dtype, model[1].bias.dtype
    assert dtypes == (paddle.int64, paddle.float32, paddle.float64)


def test_bad_arguments():
    with pytest.raises(ValueError, match="gpu"):
        nn.Linear(1, 1).to("gpu")
    with pytest.raises(AssertionError, match="blocking"):
        nn.Linear(1, 1).to(blocking=1)
