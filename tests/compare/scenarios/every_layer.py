"""How each layer class starts, and which of its parameters train."""

import inspect
import math
import sys

import numpy as np
import paddle
from paddle import nn

from . import attempt, constant, sample

_WITHOUT_ARGUMENTS = """
    BCELoss BCEWithLogitsLoss CELU CrossEntropyLoss Dropout Dropout2D Dropout3D ELU Flatten GELU GLU
    Hardshrink Hardsigmoid Hardswish Hardtanh Identity KLDivLoss L1Loss Layer LayerDict LayerList
    LeakyReLU LogSigmoid LogSoftmax MSELoss Mish NLLLoss ParameterList RNNCellBase ReLU ReLU6 SELU
    Sequential Sigmoid Silu SmoothL1Loss Softmax Softplus Softshrink Softsign Swish Tanh Tanhshrink
    ThresholdedReLU AlphaDropout CTCLoss CosineEmbeddingLoss CosineSimilarity FeatureAlphaDropout
    GaussianNLLLoss HingeEmbeddingLoss MarginRankingLoss MultiLabelMarginLoss MultiMarginLoss
    MultiLabelSoftMarginLoss PairwiseDistance ParameterDict PoissonNLLLoss RNNTLoss RReLU
    SoftMarginLoss Softmax2D TripletMarginLoss TripletMarginWithDistanceLoss
""".split()  # noqa: SIM905
_DRAWS = 6000  # Their standard deviation is then known to 1%.


def _each_rank(*patterns):
    return [pattern.format(rank) for pattern in patterns for rank in (1, 2, 3)]


def _calls(names, *calls):
    return dict.fromkeys(names, calls)


def _call(*args, **kwargs):
    """The arguments of a constructor. One that is a function is called for each layer."""
    return args, kwargs


def _cell():
    return nn.GRUCell(8, 128)


_POOLS = _each_rank("AvgPool{}D", "MaxPool{}D", "AdaptiveAvgPool{}D", "AdaptiveMaxPool{}D")
_RESIZING = ["Upsample", "UpsamplingBilinear2D", "UpsamplingNearest2D"]
_CASES = {
    **_calls(_WITHOUT_ARGUMENTS, _call()),
    **_calls([*_POOLS, *_each_rank("Pad{}D", "ZeroPad{}D")], _call(2)),
    **_calls(["PixelShuffle", "PixelUnshuffle", "Unfold"], _call(2)),
    **_calls(_each_rank("CircularPad{}D", "ReflectionPad{}D", "ReplicationPad{}D"), _call(2)),
    **_calls([*_each_rank("MaxUnPool{}D"), "FractionalMaxPool2D", "FractionalMaxPool3D"], _call(2)),
    **_calls(["ChannelShuffle", "LocalResponseNorm", "Maxout"], _call(2)),
    **_calls([*_each_rank("ConstantPad{}D"), "LPPool1D", "LPPool2D"], _call(2, 2)),
    **_calls(["Unflatten"], _call(1, [2, 2])),
    **_calls(["Bilinear"], _call(8, 16, 32)),
    **_calls(["HSigmoidLoss"], _call(32, 64)),
    **_calls(["AdaptiveLogSoftmaxWithLoss"], _call(64, 90, [40, 60], head_bias=True)),
    **_calls(["SpectralNorm"], _call([600, 500])),
    **_calls(_RESIZING, _call([4, 4])),
    **_calls(["Fold"], _call([4, 4], 2)),
    **_calls(["Linear"], _call(96, 16), _call(8, 200)),
    **_calls(["Embedding"], _call(200, 16), _call(20, 96, padding_idx=-1)),
    **_calls(["PReLU"], _call(), _call(3, 0.5)),
    **_calls(
        _each_rank("Conv{}D", "Conv{}DTranspose"),
        _call(48, 16, 3),
        _call(16, 96, 2, groups=4),
        _call(96, 96, 3, groups=96),
    ),
    **_calls([*_each_rank("BatchNorm{}D", "InstanceNorm{}D"), "SyncBatchNorm"], _call(3)),
    **_calls(["BatchNorm"], _call(3), _call(3, is_test=True, use_global_stats=True)),
    **_calls(["LayerNorm"], _call([2, 3]), _call(3, bias=False)),
    **_calls(["GroupNorm"], _call(2, 4), _call(2, 4, affine=False)),
    **_calls(["SimpleRNNCell", "GRUCell"], _call(8, 128)),
    **_calls(["LSTMCell"], _call(8, 128), _call(8, 128, proj_size=16)),
    **_calls(["SimpleRNN", "GRU"], _call(8, 128), _call(8, 96, 2, "bidirect")),
    **_calls(["LSTM"], _call(8, 64, 2, "bidirect"), _call(8, 64, proj_size=16)),
    **_calls(["RNN"], _call(_cell)),
    **_calls(["BiRNN"], _call(_cell, _cell)),
    **_calls(["MultiHeadAttention"], _call(48, 2), _call(48, 2, kdim=24, vdim=96)),
    **_calls(["TransformerEncoderLayer", "TransformerDecoderLayer"], _call(48, 2, 96)),
    **_calls(["TransformerEncoder"], _call(lambda: nn.TransformerEncoderLayer(48, 2, 96), 2)),
    **_calls(["TransformerDecoder"], _call(lambda: nn.TransformerDecoderLayer(48, 2, 96), 2)),
    **_calls(["Transformer"], _call(48, 2, 1, 1, 96)),
}


def _make(name, call, **more):
    args, kwargs = call
    return getattr(nn, name)(*(arg() if callable(arg) else arg for arg in args), **kwargs, **more)


def _distribution(draws):
    values = np.concatenate([draw.ravel() for draw in draws]).astype("float64")
    if values.min() == values.max():
        return values[0]
    std = values.std()
    is_uniform = np.mean((values / std) ** 4) < 2.4  # The kurtosis is 1.8, and a Gaussian's 3.
    # The generators differ, so the scale stretches the comparison's 2e-5 to 5% of the deviation.
    return bool(is_uniform), bool(abs(values.mean()) < std / 10), np.float32(math.log(std) * 4e-4)


def _starts(label, make):
    first = make().state_dict()
    drawn = [x.numpy().size for x in first.values() if np.ptp(x.numpy()) > 0]
    more = [make().state_dict() for _ in range(_DRAWS // min(drawn, default=_DRAWS + 1))]
    yield label, [(key, list(x.shape), str(x.dtype).split(".")[-1]) for key, x in first.items()]
    for key in first:
        yield f"{label} {key}", _distribution(state[key].numpy() for state in (first, *more))


def _starts_of(is_chosen):
    paddle.seed(0)
    for name in filter(is_chosen, _CASES):
        for number, call in enumerate(_CASES[name]):
            yield from _starts(f"{name} {number}", lambda: _make(name, call))  # noqa: B023


def _is_recurrent(name):
    return any(part in name for part in ("RNN", "GRU", "LSTM"))


def classes_without_a_case():
    """Paddle has more classes, so only Oarlock can name one, which is then a difference."""
    exported = [getattr(nn, name) for name in nn.__all__] if "oarlock" in sys.modules else []
    layers = {x.__name__ for x in exported if isinstance(x, type) and issubclass(x, nn.Layer)}
    yield "names", sorted(layers - _CASES.keys())


def initial_values():
    yield from _starts_of(lambda name: not _is_recurrent(name))


def initial_values_of_cells():
    yield from _starts_of(lambda name: _is_recurrent(name) and name not in ("GRU", "LSTM"))


def initial_values_of_stacks():
    yield from _starts_of(lambda name: name in ("GRU", "LSTM"))


def initial_values_of_models():
    paddle.seed(0)
    for name in ("LeNet", "resnet18"):
        for key, x in getattr(paddle.vision.models, name)().state_dict().items():
            values = x.numpy().ravel()[: 4 * _DRAWS]
            if values.size >= _DRAWS or np.ptp(values) == 0:
                yield f"{name} {key}", _distribution([values])


def _flags(name, call, **attrs):
    return sorted(
        (key, x.trainable, x.stop_gradient, float(x.optimize_attr["learning_rate"]), x.need_clip)
        for key, x in _make(name, call, **attrs).named_parameters()
    )


def flags():
    attrs = {
        "zero rate": lambda: paddle.ParamAttr(learning_rate=0.0, need_clip=False),
        "frozen": lambda: paddle.ParamAttr(trainable=False),
        "False": lambda: False,
    }
    for name, (call, *_) in _CASES.items():
        yield name, (_make(name, call).training, _flags(name, call))
        keys = [key for key in inspect.signature(getattr(nn, name)).parameters if "_attr" in key]
        for label, attr in attrs.items():
            for key in keys:
                yield f"{name} {label} {key}", attempt(_flags, name, call, **{key: attr()})


def batch_of_one():
    for name in ("BatchNorm", "BatchNorm2D", "InstanceNorm2D"):
        for is_constant in (False, True):
            layer, x = getattr(nn, name)(2), constant(sample(1, 2, 1, 1), "float32")
            x.stop_gradient = is_constant
            (y := layer(x)).sum().backward()
            gradients = [parameter.grad for parameter in layer.parameters()]
            yield f"{name} {'constant' if is_constant else 'leaf'}", (y, x.grad, gradients)
