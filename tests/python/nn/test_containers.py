"""ParameterList and LayerDict."""

import pytest

import oarlock as paddle
from oarlock import nn


def test_parameter_list():
    a, b, c = (paddle.create_parameter([1], "float32") for _ in range(3))
    parameters = nn.ParameterList([a]).append(b)
    parameters[-2] = c
    assert [id(x) for x in parameters] == [id(c), id(b)]
    assert parameters[1] is parameters[-1] is parameters.state_dict()["1"] is b
    with pytest.raises(IndexError, match="outside 2"):
        parameters[2]
    with pytest.raises(TypeError, match="Parameter"):
        parameters.append(paddle.ones([1]))


def test_layer_dict():
    layers = nn.LayerDict({"keys": nn.Linear(1, 1), "act": nn.ReLU()})
    layers.update(nn.LayerDict([("last", nn.Tanh())]))
    assert list(layers.keys()) == ["keys", "act", "last"]
    assert list(layers.state_dict()) == ["keys.weight", "keys.bias"]
    assert layers.act is layers.pop("act")
    assert "act" not in layers
    assert not hasattr(layers, "act")
    layers.clear()
    assert layers.sublayers() == []
