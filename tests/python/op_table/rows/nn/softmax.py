"""Softmax, layer norm and the losses."""

import functools

import numpy as np

from op_table import COMPLEX, FLOAT, INTEGER, LARGE, Caveat, Row, data, given, index

# Lines shorter than a vector, of whole vectors and with a tail, close together and far apart.
LINES = [(2, 0, 3), (2, 3, 0), (37, 1, 2), (3, 32, 16), (2, 35, 3), (2, 3, 4, 37), LARGE]


def log_softmax(x, axis=-1):
    x = x - x.max(axis, keepdims=True, initial=-np.inf)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def layer_norm(x, weight=1.0, bias=0.0, axes=1, epsilon=1e-5):
    over = tuple(range(-axes, 0))
    normalized = (x - x.mean(over, keepdims=True)) / np.sqrt(x.var(over, keepdims=True) + epsilon)
    return normalized * weight + bias


def cross_entropy(x, label, weight=None, **options):
    axis, ignored = options.get("axis", -1), options.get("ignore_index", -100)
    smoothing, classes = options.get("label_smoothing", 0), x.shape[axis]
    logs = np.moveaxis(
        log_softmax(x, axis) if options.get("use_softmax", True) else np.log(x), axis, -1
    )
    if options.get("soft_label"):
        target, counted = np.moveaxis(label, axis, -1), 1
    else:
        label = label.reshape(logs.shape[:-1]) if label.ndim == x.ndim else label
        target, counted = label[..., None] == np.arange(classes), label != ignored
    target = target * (1 - smoothing) + smoothing / classes
    shares = counted * (np.ones(logs.shape[:-1]) if weight is None else target @ weight)
    losses = -(logs * target).sum(-1) * shares
    if options.get("reduction") == "none":
        return np.expand_dims(losses, axis) if options.get("soft_label") or smoothing else losses
    if options.get("reduction") == "sum":
        return losses.sum()
    return losses.sum() / (shares.size if weight is None and ignored < 0 else shares.sum())


def row(name, reference, inputs, also=(), **options):
    return Row(
        name, functools.partial(reference, **options), inputs, FLOAT, kwargs=options, also=also
    )


def loss_row(label, inputs, also=(), **options):
    return row("F.cross_entropy/" + label, cross_entropy, inputs, also, **options)


LOGITS, LABELS, WEIGHT = data(7, 5), index(7, high=5), data(5, low=0.5)
SOFT = data(7, 5, low=0.01, high=0.4)
IMAGES = [data(2, 5, 3), index(2, 3, high=5)]
PADDED = given([3, -100, 0, 4, -100, 1, 1], "int64")

ROWS = [
    row("F.softmax", softmax, [data(3, 5)], LINES),
    row("F.softmax/middle", softmax, [data(2, 3, 4)], LINES, axis=1),
    row("F.softmax/first", softmax, [data(3, 5)], [(40,), (20, 50)], axis=0),
    row("F.log_softmax", log_softmax, [data(3, 5)], LINES),
    row("F.log_softmax/middle", log_softmax, [data(2, 3, 4)], LINES, axis=-2),
    Row(
        "F.layer_norm",
        layer_norm,
        [data(3, 5), data(5), data(5)],
        FLOAT,
        lambda P, x, weight, bias: P.nn.functional.layer_norm(x, x.shape[-1], weight, bias),
        also=[[s, s[-1:], s[-1:]] for s in [(0, 4), (7,), (37, 3), (2, 19, 32), (5, 37), LARGE]],
    ),
    Row(
        "F.layer_norm/plain",
        lambda x: layer_norm(x, axes=2, epsilon=0.1),
        [data(2, 3, 4)],
        FLOAT,
        lambda P, x: P.nn.functional.layer_norm(x, x.shape[-2:], epsilon=0.1),
        also=[(2, 3, 5, 7)],
    ),
    Row(
        "F.layer_norm/flat_weight",
        lambda x, weight: layer_norm(x, weight.reshape(3, 7), axes=2),
        [data(2, 3, 7), data(21)],
        FLOAT,
        lambda P, x, weight: P.nn.functional.layer_norm(x, [3, 7], weight),
    ),
    Row(
        "F.layer_norm/bias_alone",
        lambda x, bias: layer_norm(x, bias=bias, axes=2),
        [data(2, 3, 7, grad=False), data(3, 7)],
        FLOAT,
        lambda P, x, bias: P.nn.functional.layer_norm(x, [3, 7], bias=bias),
    ),
    loss_row("mean", [LOGITS, LABELS], [[(5,), ()], [(7, 5), (7, 1)], [(2, 9, 65), (2, 9)]]),
    loss_row("none", [LOGITS, LABELS], [[(0, 5), (0,)], [LARGE, LARGE[:2]]], reduction="none"),
    loss_row("sum", [LOGITS, index(7, high=5, dtype="int32")], reduction="sum"),
    loss_row("axis", IMAGES, [[(2, 20, 3), (2, 3)], [(2, 6, 37), (2, 1, 37)]], axis=1),
    loss_row("ignored", [LOGITS, LABELS], ignore_index=1),
    loss_row("padded", [LOGITS, PADDED]),
    loss_row("weight", [LOGITS, PADDED, WEIGHT]),
    loss_row("weight_axis", [*IMAGES, WEIGHT], axis=1, ignore_index=2, reduction="none"),
    loss_row("soft", [LOGITS, SOFT], soft_label=True, reduction="none"),
    loss_row("soft_weight", [LOGITS, SOFT, WEIGHT], soft_label=True, label_smoothing=0.1),
    loss_row("smoothed", IMAGES, axis=1, label_smoothing=0.2, ignore_index=3, reduction="none"),
    loss_row("smoothed_weight", [LOGITS, PADDED, WEIGHT], label_smoothing=0.2),
    loss_row("probabilities", [SOFT, PADDED], use_softmax=False),
    loss_row("soft_probabilities", [SOFT, SOFT], use_softmax=False, soft_label=True),
    Row(
        "F.mse_loss",
        lambda x, y: (x - y) ** 2,
        [data(3, 5), data(5)],
        FLOAT | INTEGER | COMPLEX,
        kwargs={"reduction": "none"},
    ),
]

CAVEATS = {
    Caveat.FIXED_INPUT: [
        "F.layer_norm/bias_alone",  # Other rows differentiate x.
    ],
}
