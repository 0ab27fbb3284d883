"""Losses that compare each prediction with its own label."""

import numpy as np

from op_table import (
    ANY_SHAPE,
    COMPLEX,
    FLOAT,
    INTEGER,
    LARGE,
    Caveat,
    Row,
    data,
    given,
    index,
    real_part,
)
from op_table.rows.elementwise.activation import sigmoid
from op_table.rows.nn.softmax import log_softmax, softmax


def binary_cross_entropy(p, y, weight=1):
    return -weight * (y * np.log(p) + (1 - y) * np.log(1 - p))


def with_logits(x, y, weight=1, pos_weight=1):
    return -weight * (pos_weight * y * np.log(sigmoid(x)) + (1 - y) * np.log(sigmoid(-x)))


def focal(x, y, normalizer=1, alpha=0.25, gamma=2.0):
    right = sigmoid(x) * y + sigmoid(-x) * (1 - y)
    balance = alpha * y + (1 - alpha) * (1 - y)
    return with_logits(x, y) * balance * (1 - right) ** gamma / normalizer


def smooth_l1(x, y, delta=1.0, is_huber=True):
    d = np.abs(x - y)
    return np.where(d <= delta, d * d / 2, delta * (d - delta / 2)) / (1 if is_huber else delta)


def kl_div(x, y, log_target=False):
    return np.exp(y) * (y - x) if log_target else np.where(y > 0, y * (np.log(y) - x), 0)


def log_loss(p, y, epsilon=1e-4):
    return -y * np.log(p + epsilon) - (1 - y) * np.log(1 - p + epsilon)


def nll_loss(x, label, weight=None, ignore_index=-100, reduction="mean"):
    x = np.moveaxis(x, 1, -1)
    label = label.reshape(x.shape[:-1])[..., None]
    chosen = (label == np.arange(x.shape[-1])) & (label != ignore_index)
    shares = chosen * (1.0 if weight is None else weight)
    losses = -(x * shares).sum(-1)
    return losses.sum() / shares.sum() if reduction == "mean" else REDUCTIONS[reduction](losses)


REDUCTIONS = {
    "none": lambda losses: losses,
    "sum": np.sum,
    "mean": np.mean,
    "batchmean": lambda losses: losses.sum() / len(losses),
}


def row(name, losses, inputs, reduction, also=(), dtypes=FLOAT, **options):
    def reference(*arrays):
        return REDUCTIONS[reduction](losses(*arrays, **options))

    kwargs = options | {"reduction": reduction}
    return Row("F." + name, reference, inputs, dtypes, kwargs=kwargs, also=also)


def nll_row(label, inputs, also=(), **options):
    def reference(*arrays):
        return nll_loss(*arrays, **options)

    return Row("F.nll_loss/" + label, reference, inputs, FLOAT, kwargs=options, also=also)


X, P, WEIGHT = data(3, 5), data(3, 5, low=0.05, high=0.95), data(5, low=0.5)
LABEL = data(3, 5, low=0, high=1, grad=False)
FIXED_WEIGHT = data(5, low=0.5, grad=False)
LOGITS, CLASSES = data(7, 5), index(7, high=5)
PADDED = given([3, -100, 0, 4, -100, 1, 1], "int64")
WITH_LOGITS = "binary_cross_entropy_with_logits"

ROWS = [
    Row(
        "F.l1_loss",
        lambda x, y: np.abs(x - y),
        [data(3, 5, low=0), data(5, low=-3, high=0)],
        FLOAT | INTEGER | COMPLEX,
        kwargs={"reduction": "none"},
        result=real_part,
    ),
    Row("F.square_error_cost", lambda x, y: (x - y) ** 2, [X, X], FLOAT | INTEGER | COMPLEX),
    row("smooth_l1_loss", smooth_l1, [X, X], "none", ANY_SHAPE),
    row("smooth_l1_loss/delta", smooth_l1, [X, X], "mean", delta=2.0),
    row("smooth_l1_loss/not_huber", smooth_l1, [X, X], "sum", delta=0.5, is_huber=False),
    row("binary_cross_entropy", binary_cross_entropy, [P, LABEL], "none", ANY_SHAPE),
    row("binary_cross_entropy/weight", binary_cross_entropy, [P, LABEL, WEIGHT], "mean"),
    row(WITH_LOGITS, with_logits, [X, LABEL], "none", ANY_SHAPE),
    Row(
        f"F.{WITH_LOGITS}/weights",
        lambda *arrays: with_logits(*arrays).sum(),
        [X, LABEL, WEIGHT, FIXED_WEIGHT],
        FLOAT,
        lambda P, x, y, weight, pos_weight: getattr(P.nn.functional, WITH_LOGITS)(
            x, y, weight, "sum", pos_weight
        ),
    ),
    Row(
        "F.log_loss",
        log_loss,
        [data(7, 1, low=0.05, high=0.95), data(7, 1, low=0, high=1, grad=False)],
        FLOAT,
    ),
    row("sigmoid_focal_loss", focal, [X, LABEL], "none", [(), LARGE]),
    row(
        "sigmoid_focal_loss/options",
        focal,
        [X, LABEL, data(1, low=1)],
        "sum",
        alpha=0.75,
        gamma=0.5,
    ),
    row("kl_div", kl_div, [X, data(3, 5, low=-0.5, high=1, grad=False)], "none", ANY_SHAPE),
    row("kl_div/batchmean", kl_div, [X, LABEL], "batchmean"),
    row("kl_div/log_target", kl_div, [X, LABEL], "mean", log_target=True),
    nll_row("mean", [LOGITS, CLASSES]),
    nll_row("padded", [LOGITS, PADDED]),
    nll_row("weight", [LOGITS, CLASSES, FIXED_WEIGHT], ignore_index=1),
    nll_row("sum", [LOGITS, CLASSES], [[(7, 5), (7, 1)]], ignore_index=1, reduction="sum"),
    nll_row(
        "none",
        [data(2, 5, 3, 2), index(2, 3, 2, high=5)],
        [[(2, 5, 3), (2, 3)], [LARGE, LARGE[::2]]],
        reduction="none",
    ),
    Row(
        "F.softmax_with_cross_entropy",
        lambda x, label: (-np.take_along_axis(log_softmax(x, 1), label, 1), softmax(x, 1)),
        [data(2, 5, 3), index(2, 1, 3, high=5)],
        FLOAT,
        kwargs={"axis": 1, "return_softmax": True},
    ),
]

CAVEATS = {
    Caveat.ORDINARY_VALUES: ["F.binary_cross_entropy/*", "F.kl_div/*"],
    Caveat.NO_MASKED_INPUT: ["F.binary_cross_entropy/*"],
    Caveat.FIXED_INPUT: [
        # As in Paddle, labels and the weights of classes get no gradient.
        *("F.binary_cross_entropy/*", "F.binary_cross_entropy_with_logits/*", "F.kl_div/*"),
        *("F.log_loss", "F.nll_loss/weight", "F.sigmoid_focal_loss/*"),
    ],
}
