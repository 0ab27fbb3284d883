"""Losses with margins, of counts and of trees, and the distances that some of them use."""

import itertools

import numpy as np

from op_table import ANY_SHAPE, FLOAT, Caveat, Row, data, given, index
from op_table.rows.nn.pointwise_loss import with_logits
from op_table.rows.nn.softmax import log_softmax, softmax


def row(name, reference, inputs, also=(), host_only=False, **options):
    return Row("F." + name, reference, inputs, FLOAT, None, options, also=also, host_only=host_only)


def hinge(x):
    return np.maximum(x, 0)


def length(x, p=2, axis=-1):
    return (np.abs(x) ** p).sum(axis) ** (1 / p)


def cosine(x, y, axis=-1):
    x, y = np.broadcast_arrays(x, y)
    return (x * y).sum(axis) / np.maximum(length(x, 2, axis) * length(y, 2, axis), 1e-8)


def smooth_cosine(x, y):
    return (x * y).sum(-1) / np.sqrt((length(x) ** 2 + 1e-11) * (length(y) ** 2 + 1e-11))


def triplet(anchor, positive, negative, p=2, swap=False):
    far = length(anchor - negative + 1e-6, p)
    if swap:
        far = np.minimum(far, length(positive - negative + 1e-6, p))
    return hinge(length(anchor - positive + 1e-6, p) - far + 1)


def is_labelled(x, label):
    return label.reshape(*x.shape[:-1], 1) == np.arange(x.shape[-1])


def multi_margin(x, label, weight=None, p=1):
    misses = hinge(1 + x - np.take_along_axis(x, label[:, None], 1)) ** p * ~is_labelled(x, label)
    return misses.mean(1) * (1 if weight is None else weight[label])


def multi_label_margin(x, label):
    def loss(scores, listed):
        own = list(itertools.takewhile(lambda c: c >= 0, listed))
        return hinge(1 + np.delete(scores, own) - scores[own, None]).sum() / len(scores)

    return np.array([loss(*sample) for sample in zip(x, label, strict=True)])


def npair(anchor, positive, labels):
    alike = labels[:, None] == labels
    entropy = -(log_softmax(anchor @ positive.T, 1) * alike / alike.sum(1, keepdims=True)).sum(1)
    return entropy.mean() + (anchor**2 + positive**2).sum(1).mean() * 0.5 / 4


def arc_face(x, label):
    own = is_labelled(x, label)
    logits = 2 * np.where(own, np.cos(1.5 * np.arccos(x) + 0.25) - 0.125, x)
    return -(log_softmax(logits, 1) * own).sum(1).mean(), softmax(logits, 1)


def poisson(x, y):
    stirling = np.where(y > 1, y * np.log(y) - y + np.log(2 * np.pi * y) / 2, 0)
    return (x - y * np.log(x + 1e-8) + stirling).mean()


def dice(x, label):
    own = is_labelled(x, label)
    return (1 - 2 * (x * own).sum((1, 2)) / ((x + own).sum((1, 2)) + 1e-5)).mean()


def along_paths(x, weight, bias, nodes, branches):
    logits = (weight[nodes] * x[:, None]).sum(-1) + bias[nodes, 0]
    return np.where(nodes < 0, np.log(2), with_logits(logits, branches)).sum(1, keepdims=True)


# The complete tree with five leaves, from each leaf upwards.
NODES = np.array([[1, 0, -1], [2, 0, -1], [2, 0, -1], [3, 1, 0], [3, 1, 0]])
BRANCHES = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0], [1, 0, 0]])
X, CLASSES, COSINES = data(3, 5), index(3, high=5), data(3, 5, low=-0.9, high=0.9)
SIGNS = given([[1, -1, -1, 1, -1]] * 3)
TREE = [data(3, 2), CLASSES, data(4, 2), data(4, 1)]
EACH = {"reduction": "none"}

ROWS = [
    row("cosine_similarity", lambda x, y: cosine(x, y, 1), [X, X], [(0, 3), (2, 3, 4, 5)]),
    row(
        "cosine_similarity/broadcast",
        cosine,
        [data(3, 1, 5), data(2, 5)],
        [[(3, 1), (1, 5)]],
        axis=-1,
    ),
    row("pairwise_distance", lambda x, y: length(x - y + 1e-6), [X, X], [(0, 3), (5,)]),
    row(
        "pairwise_distance/p",
        lambda x, y: length(x - y + 0.5, 3)[..., None],
        [X, X],
        p=3.0,
        epsilon=0.5,
        keepdim=True,
    ),
    row(
        "bilinear",
        lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
        [data(4, 2), data(4, 3), data(5, 2, 3), data(1, 5)],
        [[(0, 2), (0, 3), (5, 2, 3), (1, 5)]],
    ),
    row("label_smooth", lambda y: 0.9 * y + 0.1 / y.shape[-1], [X], [(0, 3), (2, 3, 4, 5)]),
    row(
        "label_smooth/prior",
        lambda y, prior: 0.75 * y + 0.25 * prior,
        [X, data(1, 5, grad=False)],
        epsilon=0.25,
    ),
    row(
        "margin_ranking_loss",
        lambda x, y, s: hinge(0.5 - s * (x - y)),
        [X, X, X],
        ANY_SHAPE,
        margin=0.5,
        **EACH,
    ),
    row("hinge_embedding_loss", lambda x, s: np.where(s == 1, x, hinge(1 - x)).mean(), [X, SIGNS]),
    row(
        "cosine_embedding_loss",
        lambda x, y, s: np.where(s == 1, 1 - (c := smooth_cosine(x, y)), hinge(c + 0.5)),
        [X, X, given([1, -1, -1], "int64")],
        margin=-0.5,
        **EACH,
    ),
    row("soft_margin_loss", lambda x, y: np.logaddexp(0, -x * y), [X, X], ANY_SHAPE, **EACH),
    row(
        "soft_margin_loss/integers",
        lambda x, y: np.logaddexp(0, -x * y).mean(),
        [X, given(SIGNS.values, "int64")],
    ),
    row("triplet_margin_loss", triplet, [X, X, X], [(0, 3)], **EACH),
    row(
        "triplet_margin_loss/swap",
        lambda *a: triplet(*a, 3, True).sum(),
        [X, X, X],
        p=3,
        swap=True,
        reduction="sum",
    ),
    Row(
        "F.triplet_margin_with_distance_loss",
        lambda x, near, far: hinge(x * near - np.minimum(x * far, near * far) + 1).mean(),
        [data(5, low=0.5)] * 3,
        FLOAT,
        lambda P, *tensors: P.nn.functional.triplet_margin_with_distance_loss(
            *tensors, P.multiply, swap=True
        ),
    ),
    row("multi_margin_loss", multi_margin, [X, CLASSES], [[(0, 5), (0,)]], True, **EACH),
    Row(
        "F.multi_margin_loss/weight",
        lambda *arrays: multi_margin(*arrays, p=2).mean(),
        [X, CLASSES, data(5, low=0.5)],
        FLOAT,
        lambda P, x, label, weight: P.nn.functional.multi_margin_loss(x, label, 2, weight=weight),
        host_only=True,
    ),
    row(
        "multi_label_margin_loss",
        multi_label_margin,
        [X, given([[0, 3, -1, 1, 2], [4, 4, 1, -1, -1], [-1, 0, 0, 0, 0]], "int64")],
        host_only=True,
        **EACH,
    ),
    row(
        "multi_label_soft_margin_loss",
        lambda x, y, weight: with_logits(x, y, weight).mean(-1),
        [X, data(3, 5, low=0, high=1), data(5, low=0.5)],
        **EACH,
    ),
    row("npair_loss", npair, [COSINES, COSINES, given([2, 0, 2], "int64")], l2_reg=0.5),
    row(
        "margin_cross_entropy",
        arc_face,
        [COSINES, CLASSES],
        host_only=True,
        margin1=1.5,
        margin2=0.25,
        margin3=0.125,
        scale=2.0,
        return_softmax=True,
    ),
    row("poisson_nll_loss", lambda x, y: np.exp(x) - x * y, [X, X], ANY_SHAPE, **EACH),
    row("poisson_nll_loss/full", poisson, [data(3, 5, low=0.5)] * 2, log_input=False, full=True),
    row(
        "gaussian_nll_loss",
        lambda x, y, v: (np.log(2 * np.pi * v) + (x - y) ** 2 / v) / 2,
        [X, X, data(3, 1, low=0.5)],
        [(0, 3), (2, 3, 4, 5)],
        True,
        full=True,
        **EACH,
    ),
    row(
        "dice_loss", dice, [data(2, 3, 4, low=0.1, high=1), index(2, 3, 1, high=4)], host_only=True
    ),
    Row(
        "F.hsigmoid_loss",
        lambda x, label, weight, bias: along_paths(x, weight, bias, NODES[label], BRANCHES[label]),
        TREE,
        FLOAT,
        lambda P, x, label, *nodes: P.nn.functional.hsigmoid_loss(x, label, 5, *nodes),
        host_only=True,
    ),
    Row(
        "F.hsigmoid_loss/paths",
        lambda x, _, *tree: along_paths(x, *tree),
        [*TREE, given([[0, 3], [2, -1], [1, 0]], "int64"), index(3, 2, high=2)],
        FLOAT,
        lambda P, x, label, *tree: P.nn.functional.hsigmoid_loss(x, label, 4, *tree),
        host_only=True,
    ),
]

CAVEATS = {
    Caveat.READS_VALUES: ["F.multi_label_margin_loss"],
    Caveat.FIXED_INPUT: ["F.label_smooth/prior", "F.hinge_embedding_loss"],
    Caveat.ORDINARY_VALUES: [
        "F.gaussian_nll_loss",
        "F.margin_cross_entropy",
        "F.poisson_nll_loss/full",
    ],
    Caveat.NO_MASKED_INPUT: ["F.soft_margin_loss/*"],
    Caveat.OWN_SIZES: ["F.hsigmoid_loss/*", "F.multi_label_margin_loss"],
}
