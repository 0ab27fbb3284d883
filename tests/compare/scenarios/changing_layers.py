"""What programs write to a layer after it is made."""

import collections

import paddle
from paddle import nn

from . import constant, sample


def _floats(*shape, seed=0):
    return constant(sample(*shape, seed=seed), "float32")


def _filled(layer, seed=0):
    for number, parameter in enumerate(layer.parameters()):
        parameter.set_value(_floats(*parameter.shape, seed=seed + number))
    return layer


def registries():
    layer, x = _filled(nn.Linear(2, 2)), _floats(1, 2)
    layer._parameters["weight"] = layer.weight * 3
    yield "derived weight", layer(x)
    del layer._parameters["bias"]
    yield "deleted", hasattr(layer, "bias")
    layer._buffers["bias"] = _floats(2, seed=5)
    yield "buffer", (layer(x), list(layer.state_dict()))
    net = nn.Sequential(("first", layer))
    net._sub_layers = collections.OrderedDict(first=nn.Tanh(), second=layer)
    yield "new dict", (net(x), net.first(x), net.__getattr__("second") is layer)
    layer._forward_post_hooks["mine"] = lambda _, inputs, y: y * 2
    yield "hook", layer(x)


def padding():
    x = _floats(1, 1, 4, 4)
    for name in ("_updated_padding", "_padding"):
        conv = _filled(nn.Conv2D(1, 1, 3))
        setattr(conv, name, [1, 2])
        yield name, conv(x)


def cells():
    x = _floats(2, 3, 2)
    for could_use_cudnn in (False, True):
        stack = _filled(nn.LSTM(2, 3, 2, "bidirect"))
        stack.could_use_cudnn = could_use_cudnn
        stack[1].cell_bw._activation = paddle.sin
        stack[0].cell_fw._gate_activation = paddle.cos
        yield "fused" if could_use_cudnn else "by steps", stack(x)
    cell = _filled(nn.GRUCell(2, 3))
    cell._activation, cell._gate_activation = paddle.sin, paddle.cos
    yield "activations", nn.RNN(cell)(x)
    yield "broadcast", _filled(nn.LSTMCell(2, 3))(x, (_floats(1, 3), _floats(3)))
    lengths = constant([[3], [1]], "int64")
    yield "column", _filled(nn.GRU(2, 3))(x, sequence_length=lengths)
