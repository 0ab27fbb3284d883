"""What every layer can do, and the containers."""

import copy

import paddle
from paddle import nn

from . import attempt, constant, sample


def _linear():
    layer = nn.Linear(2, 2)
    layer.load_dict({"weight": sample(2, 2).astype("float32"), "bias": constant([1, 2], "float32")})
    return layer


def forward_hooks():
    layer, x = _linear(), constant([[1, 2]], "float32")
    before = layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * 2)
    layer.register_forward_post_hook(lambda _, inputs, y: y + inputs[0])
    layer.register_forward_post_hook(lambda _, inputs, y: y * 3, prepend=True)
    yield "called", layer(x)
    yield "forward", layer.forward(x)
    yield "static", paddle.jit.to_static(copy.deepcopy(layer))(x)
    yield "removed", (before.remove(), before.remove(), layer(x))
    layer.register_forward_pre_hook(lambda *_: 1, with_kwargs=True)
    yield "bad result", attempt(layer, x)


def conversion():
    layer = _linear()
    layer.register_buffer("count", constant([3], "int64"))
    weight = layer.weight
    layer(constant([[1, 2]], "float32")).sum().backward()
    yield "itself", layer.to("cpu", "float64", True) is layer and layer.weight is weight
    yield "to", (weight, weight.grad, weight.stop_gradient, layer.count)
    yield "excluded", layer.float(nn.Linear).weight
    yield "float", layer.float().weight
    yield "astype", layer.astype("float64").weight
    yield "gpu", attempt(layer.to, "gpu")
    yield "blocking", attempt(layer.to, blocking=1)


def parameter_list():
    weight, bias = _linear().parameters()
    parameters = nn.ParameterList([weight]).append(bias)
    yield "members", (len(parameters), list(parameters), parameters[1])
    parameters[0] = bias
    yield "state", list(parameters.state_dict().items())
    yield "plain tensor", attempt(parameters.append, constant([1]))
    yield "from the end", attempt(parameters.__getitem__, -1)
    yield "outside", attempt(parameters.__getitem__, 2)


def layer_dict():
    layers = nn.LayerDict({"b": _linear(), "a": nn.ReLU()})
    layers.update([("c", _linear())])
    yield "keys", (list(layers), list(layers.keys()), "a" in layers, list(layers.state_dict()))
    del layers["b"]
    yield "pop", (type(layers.pop("a")).__name__, len(layers), [key for key, _ in layers.items()])
    layers.clear()
    yield "cleared", (len(layers), layers.parameters())
