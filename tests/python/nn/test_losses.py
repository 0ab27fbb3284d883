"""What the op table leaves out for point-wise losses: extremes, errors and layers."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn


def loss_and_gradient(function, x, label, **options):
    x = paddle.to_tensor(x, "float32", stop_gradient=False)
    label = paddle.to_tensor(label, "float32", stop_gradient=False)
    loss = function(x, label, reduction="none", **options)
    loss.sum().backward()
    assert label.grad is None
    return loss.tolist(), x.grad.tolist()


def test_certain_probabilities_cost_a_bounded_amount():
    loss, gradient = loss_and_gradient(F.binary_cross_entropy, [0, 1, 0, 1], [0, 1, 1, 0])
    assert loss == [0, 0, 100, 100]
    assert gradient == pytest.approx([0, 0, -1e12, 1e12])


def test_logits_of_any_size():
    logits, labels = [1e30, -1e30, 1e30, 50, 0, 1], [0, 1, 1, 1, 1, -100]
    loss, gradient = loss_and_gradient(F.binary_cross_entropy_with_logits, logits, labels)
    np.testing.assert_allclose(loss, [1e30, 1e30, 0, np.exp(-50), np.log(2), 0], rtol=1e-6)
    assert gradient == [1, -1, 0, 0, -0.5, 0]


@pytest.mark.parametrize("gamma", [0, 0.1, 2])
def test_the_focal_loss_of_far_logits(gamma):
    loss, gradient = loss_and_gradient(F.sigmoid_focal_loss, [100, 200, -200], [1] * 3, gamma=gamma)
    assert loss == pytest.approx([0, 0, 50])
    assert gradient == pytest.approx([0, 0, -0.25])


def test_an_impossible_class_has_no_divergence():
    assert loss_and_gradient(F.kl_div, [-np.inf, -2], [0, 1]) == ([0, 2], [0, -1])
    masked = loss_and_gradient(F.kl_div, [-np.inf, -2], [-np.inf, 0], log_target=True)
    assert masked == ([0, 2], [0, -1])


def test_an_ignored_sample_may_hold_anything():
    x = paddle.to_tensor([[np.nan, np.nan], [-1, -2]])
    assert F.nll_loss(x, paddle.to_tensor([-100, 1])).item() == 2
    assert F.nll_loss(x, paddle.to_tensor([-100, -100])).item() == 0


def test_a_mean_of_many_halves_does_not_overflow():
    x = paddle.full([70_000, 2], -1, "float16")
    assert F.nll_loss(x, paddle.zeros([70_000], "int64")).item() == 1
    assert F.kl_div(x, -x, "batchmean").item() == 2
    assert F.l1_loss(x, -x).item() == 2


def test_the_class_axis_stays_beside_flat_labels():
    x = paddle.zeros([2, 3, 4])
    assert F.softmax_with_cross_entropy(x, paddle.ones([2, 4], "int64"), axis=1).shape == [2, 1, 4]


def test_layers_pass_their_arguments_on():
    x, y, w = paddle.rand([4, 3]), paddle.rand([4, 3]), paddle.rand([3])
    for layer, function, label, arguments in [
        (nn.L1Loss, F.l1_loss, y, ("sum",)),
        (nn.SmoothL1Loss, F.smooth_l1_loss, y, ("none", 0.25, False)),
        (nn.BCELoss, F.binary_cross_entropy, y, (w, "sum")),
        (nn.BCEWithLogitsLoss, F.binary_cross_entropy_with_logits, y, (w, "none", w + 1)),
        (nn.KLDivLoss, F.kl_div, y, ("batchmean", True)),
        (nn.loss.NLLLoss, F.nll_loss, paddle.to_tensor([0, 1, 2, 2]), (w, 1, "sum")),
    ]:
        assert layer(*arguments)(x, label).equal_all(function(x, label, *arguments))


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("bad", [1.5, -0.5, np.nan])
def test_a_value_that_is_no_probability(bad, static):
    def loss(x):
        return F.binary_cross_entropy(x * 1.0, paddle.ones([2]))

    loss = paddle.jit.to_static(loss) if static else loss
    for _ in range(3):
        assert loss(paddle.ones([2])).item() == 0
    with pytest.raises(ValueError, match="must hold probabilities"):
        loss(paddle.to_tensor([0.5, bad])).item()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: F.nll_loss(x, paddle.to_tensor([0, 3])), "label 3 is outside"),
        (lambda x: F.nll_loss(x, paddle.to_tensor([0, -1])), "label -1 is outside"),
        (lambda x: F.nll_loss(x, paddle.to_tensor([0])), "labels must have shape"),
        (lambda x: F.nll_loss(x, paddle.to_tensor([0, 1]), x[:, 0]), "3 classes"),
        (lambda x: F.binary_cross_entropy_with_logits(x, x[:, :1]), "does not match"),
        (lambda x: F.smooth_l1_loss(x, x, delta=-1), "delta"),
        (lambda x: F.kl_div(x, x, "max"), "batchmean"),
        (lambda x: nn.BCELoss(reduction="batchmean"), "reduction"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(ValueError, match=words):
        call(paddle.ones([2, 3]))
