"""Metrics, against their definitions."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.metric import Accuracy, Auc, Precision, Recall, accuracy


def test_accuracy_agrees_with_a_stable_sort():
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(0, 4, (50, 6)).astype("float32"), rng.integers(-1, 7, (50, 1))
    hits = np.argsort(-scores, kind="stable") == labels
    expected = [hits[:, :k].sum() / 50 for k in (1, 3)]
    x, y = paddle.to_tensor(scores), paddle.to_tensor(labels)
    metric = Accuracy(topk=(1, 3))
    for part in (slice(20), slice(20, 50)):
        metric.update(metric.compute(x[part], y[part, 0]))
    assert (metric.name(), metric.accumulate()) == (["acc_top1", "acc_top3"], expected)
    correct, total = paddle.zeros([], "int32"), paddle.zeros([1], "int64")
    assert accuracy(x, y, 3, correct, total).item() == pytest.approx(expected[1])
    assert (correct.item(), total.item()) == (hits[:, :3].sum(), 50)
    metric.reset()
    assert metric.accumulate() == [0, 0]


def test_scores_of_nan_are_not_all_right():
    assert accuracy(paddle.full([4, 4], np.nan), paddle.arange(4)).item() == 0.25


def test_auc_is_the_chance_of_the_right_order():
    rng = np.random.default_rng(0)
    p, labels = rng.integers(0, 9, 60) / 8, rng.integers(0, 2, 60)
    metric = Auc(num_thresholds=8)
    assert metric.accumulate() == 0
    for part in (slice(20), slice(20, 60)):
        metric.update(np.stack([1 - p, p], 1)[part], paddle.to_tensor(labels[part]))
    order = np.sign(p[labels == 1, None] - p[labels == 0])
    assert metric.accumulate() == pytest.approx((order.mean() + 1) / 2)


@pytest.mark.parametrize(("kind", "expected"), [(Precision, 2 / 3), (Recall, 2 / 4)])
def test_precision_and_recall(kind, expected):
    metric = kind()
    metric.update(np.array([[0.9], [0.8], [0.7], [0.2], [0.1]]), np.array([1, 1, 0, 1, 1]))
    assert metric.accumulate() == expected


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda: accuracy(paddle.ones([2, 3]), paddle.arange(2), k=4)),
        (ValueError, lambda: accuracy(paddle.ones([2, 3]), paddle.arange(1))),
        (NotImplementedError, lambda: Auc("PR")),
        (AssertionError, lambda: Auc().update(np.array([[0, -1.0]]), np.ones(1))),
        (ValueError, lambda: Recall().update(np.ones(2), np.ones(1))),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call()
