"""Activations, point-wise losses, norms within a sample, and their layers."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

from . import attempt, constant, leaf, sample


def _with_gradients(function, *values, **options):
    inputs = [leaf(x, "float32") for x in values]
    y = function(*inputs, **options)
    y.sum().backward()
    return y, [x.grad for x in inputs]


def _single(*shape, seed=0):
    return constant(sample(*shape, seed=seed), "float32")


def _described(layer):
    return repr(layer), _state(layer)


def _state(layer):
    return [(k, v.name, v.stop_gradient, v) for k, v in layer.state_dict().items()]


def layers():
    arguments = {
        **dict.fromkeys(["LogSigmoid", "Silu", "Swish", "Mish", "Softsign", "ReLU6"], ()),
        **dict.fromkeys(["Hardsigmoid", "Hardswish", "Tanhshrink"], ()),
        **dict.fromkeys(["LeakyReLU", "ELU", "CELU", "Hardshrink", "Softshrink"], (0.75,)),
        **dict.fromkeys(["SELU", "Softplus", "Hardtanh", "ThresholdedReLU"], (1.5, 2.0)),
        **dict.fromkeys(["LogSoftmax", "GLU"], (0,)),
        "PReLU": (3, 0.5),
    }
    for name, given in arguments.items():
        layer = getattr(nn, name)(*given)
        yield name, (_described(layer), _with_gradients(layer, sample(4, 3) * 8))


def kinks():
    points = [-6, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 20, 21]
    for name in ("selu", "relu6", "hardtanh", "hardsigmoid", "hardswish", "softplus", "mish"):
        yield name, _with_gradients(getattr(F, name), points)
    for name in ("hardshrink", "softshrink", "thresholded_relu", "softsign"):
        yield name, _with_gradients(getattr(F, name), points)
    yield "elu", _with_gradients(F.elu, points, alpha=2.0)
    yield "prelu", _with_gradients(F.prelu, points, [0.25])


def tails():
    for name in ("softplus", "mish"):
        yield name, getattr(F, name)(constant([-50])) * 1e22


def loss_layers():
    x, y, weight = sample(4, 3), np.abs(sample(4, 3, seed=1)), _single(3).abs()
    for layer in (nn.L1Loss(), nn.L1Loss("sum"), nn.SmoothL1Loss("none", 0.5, False)):
        yield f"{layer} {layer.reduction}", _with_gradients(layer, x, y)
    for layer in (nn.BCELoss(weight, "sum"), nn.BCEWithLogitsLoss(weight, "none", weight + 1)):
        yield str(layer), (_described(layer), _with_gradients(layer, np.abs(x), y))
    yield "KLDivLoss", _with_gradients(nn.KLDivLoss("batchmean", True), x, y)
    layer = nn.NLLLoss(weight, 1)
    yield "NLLLoss", _with_gradients(layer, x, label=constant([0, 1, 2, 2], "int64"))
    yield "all ignored", layer(_single(2, 3), constant([1, 1], "int64"))


def edges_of_losses():
    each = {"reduction": "none"}
    yield "certain", _with_gradients(F.binary_cross_entropy, [0, 1, 0, 1], [0, 1, 1, 0], **each)
    with_logits = F.binary_cross_entropy_with_logits
    yield "far logits", _with_gradients(with_logits, [1e3, -1e3, 1], [0, 1, -100], **each)
    yield "zero logit", _with_gradients(with_logits, [0, 0], [0.25, 1], **each)
    yield "impossible", _with_gradients(F.kl_div, [-1, -np.inf], [0.5, 0], **each)
    yield "focal label", _with_gradients(F.sigmoid_focal_loss, [[1, -2]], [[1, 0]])
    x, soft = _single(2, 3), F.softmax(_single(2, 3, seed=1))
    yield "soft", F.softmax_with_cross_entropy(x, soft, True, 1)
    yield "ignored", F.softmax_with_cross_entropy(x, constant([[0], [-100]], "int64"))


def norm_layers():
    made = {
        "group": (nn.GroupNorm(2, 4, eps=0.1), (2, 4, 3)),
        "group without weight": (nn.GroupNorm(2, 4, weight_attr=False), (2, 4, 3, 2)),
        "plain group": (nn.GroupNorm(2, 4, affine=False, data_format="NLC"), (2, 3, 4)),
        "instance 1": (nn.InstanceNorm1D(4, 0.1), (2, 4, 5)),
        "instance 2": (nn.InstanceNorm2D(4, weight_attr=False, bias_attr=False), (2, 4, 3, 2)),
        "instance 3": (nn.InstanceNorm3D(4), (2, 4, 3, 2, 2)),
        "batch 3": (nn.BatchNorm3D(4), (2, 4, 3, 2, 2)),
        "batch 3 last": (nn.BatchNorm3D(4, data_format="NDHWC"), (2, 3, 2, 2, 4)),
        "dropout 2": (nn.Dropout2D(0.25).eval(), (2, 3, 2, 2)),
        "dropout 3": (nn.Dropout3D(1.0), (2, 3, 2, 2, 2)),
    }
    for label, (layer, shape) in made.items():
        yield label, (repr(layer), layer(_single(*shape)), _state(layer))
    yield "epsilon last", F.group_norm(_single(2, 4, 3), 2, _single(4), None, 0.1)
    yield "zero vector", F.normalize(constant([[0, 0], [3, 4]]), dim=-1, eps=1e-6)


def legacy_batch_norm():
    x = _single(3, 2, 2, 2)
    for flag in ("is_test", "use_global_stats", "trainable_statistics", "in_place"):
        layer = nn.BatchNorm(2, momentum=0.5, moving_mean_name=flag, **{flag: True})
        yield flag, (layer(x), layer.eval()(x), layer.train()(x), x, _described(layer))
    acts = "elu gelu mish relu relu6 selu sigmoid silu softmax softsign swish tanh"
    for act in [*acts.split(), "hard_sigmoid", "hard_swish"]:
        yield act, nn.BatchNorm(2, act)(x)
    layer = nn.BatchNorm(2, None, False, 0.5, 0.125, False, dtype="float64", data_layout="NHWC")
    yield "options", (layer(x.astype("float64")), _described(layer))


def initializers():
    def moments(initializer):
        weight = paddle.create_parameter([1000, 1000], "float32", default_initializer=initializer)
        return [round(float(x), 1) + 0 for x in (weight.mean(), weight.std())]

    yield "truncated", moments(nn.initializer.TruncatedNormal())
    yield "bounds are values", moments(nn.initializer.TruncatedNormal(1.0, 4.0, 0.0, 10.0))
    yield "xavier", moments(nn.initializer.XavierNormal(fan_in=250, gain=50.0))


def bad_input():
    x, labels = _single(2, 3), constant([0, 3], "int64")
    yield "selu", attempt(F.selu, x, 1.0)
    yield "celu", attempt(F.celu, x, 0)
    yield "prelu", attempt(F.prelu, x, _single(2))
    yield "glu", (attempt(F.glu, x), attempt(F.glu, x, 2))
    yield "no probability", attempt(F.binary_cross_entropy, x + 2, x)
    yield "shapes", attempt(F.binary_cross_entropy_with_logits, x, x[:, :1])
    yield "class", attempt(F.nll_loss, x, labels)
    yield "reduction", (attempt(nn.L1Loss, "max"), attempt(F.smooth_l1_loss, x, x, "max"))
    yield "groups", attempt(F.group_norm, x, 2)
    yield "rank", (attempt(nn.InstanceNorm2D(3), x), attempt(F.dropout2d, x))
    yield "half affine", attempt(nn.InstanceNorm2D, 3, weight_attr=False)


def refused():
    x = _single(2, 3, 4)
    yield "running statistics", attempt(F.instance_norm, x, use_input_stats=False)
    yield "kl_div", attempt(F.kl_div, x, x, "max")
    yield "hardtanh", attempt(F.hardtanh, x, 1.0, -1.0)
    yield "delta", attempt(F.smooth_l1_loss, x, x, delta=-1.0)
    yield "bounds", attempt(lambda: nn.initializer.TruncatedNormal(a=2.0, b=1.0) is None)


def unknown_activation():
    try:
        nn.BatchNorm(2, "nothing")(_single(2, 2))
    except (AttributeError, ValueError) as error:
        yield "class", type(error).__name__


def wider():
    x = _single(3).abs()
    yield "log_loss", attempt(F.log_loss, x, x)
    yield "focal", attempt(F.sigmoid_focal_loss, x, x)
    yield "int32 labels", attempt(F.nll_loss, _single(2, 3), constant([0, 1], "int32"))
    yield (
        "flat labels",
        attempt(F.softmax_with_cross_entropy, _single(2, 3), constant([0, 1], "int64")),
    )
