"""Softmax, layer norm and the losses at the edges: extreme values, long lines and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oarlock as paddle
import oarlock.nn.functional as F
from op_table.rows.nn.softmax import layer_norm, log_softmax, softmax


def leaf(values, dtype="float32"):
    return paddle.to_tensor(np.asarray(values, dtype), stop_gradient=False)


@pytest.mark.parametrize("length", [3, 37])
def test_huge_and_masked_logits(length):
    logits = np.full((4, length), -np.inf)
    logits[:, -3:] = [[9000, 9001, 8999], [-9000, -9001, -8999], [300, -300, 0], [1e30, 0, -1e30]]
    labels = np.full(4, length - 2)
    x = leaf(logits)
    assert_allclose(F.log_softmax(x).numpy(), log_softmax(logits), rtol=1e-6)
    assert_allclose(F.softmax(x).numpy(), softmax(logits), atol=1e-7)
    losses = F.cross_entropy(x, paddle.to_tensor(labels), reduction="none")
    assert_allclose(losses.numpy(), -log_softmax(logits)[:, -2], rtol=1e-6)
    losses.backward()
    assert_allclose(x.grad.numpy(), softmax(logits) - np.eye(length)[labels], atol=2e-7)


@pytest.mark.parametrize("length", [5, 37])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_bad_logit_spoils_its_own_line_only(length, poison):
    logits = np.zeros((2 * length, length), "float32")
    logits[np.arange(0, 2 * length, 2), np.arange(length)] = poison
    for function in (F.softmax, F.log_softmax):
        for result in (function(leaf(logits)).numpy(), function(leaf(logits.T), 0).numpy().T):
            assert np.isnan(result[::2]).all() and np.isfinite(result[1::2]).all()


def test_softmax_of_a_number_and_with_a_cast():
    assert F.softmax(leaf(3)).item() == 1 and F.log_softmax(leaf(3)).item() == 0
    assert F.softmax(paddle.to_tensor([2, 2]), dtype="float64").tolist() == [0.5, 0.5]


def test_long_lines_keep_their_precision():
    values = np.tile(np.array([[0.1, 7.3], [0.7, 7.1]], "float32"), (1 << 19, 1))
    wide = values.astype("float64")
    assert_allclose(F.softmax(leaf(values), 0).numpy(), softmax(wide, 0), rtol=5e-5)
    result = F.layer_norm(leaf(values.T), len(values)).numpy()
    assert_allclose(result, layer_norm(wide.T), rtol=1e-3)
    bias = leaf([0, 0])
    F.layer_norm(paddle.to_tensor(values), 2, bias=bias).backward(paddle.to_tensor(values))
    assert_allclose(bias.grad.numpy(), wide.sum(0), rtol=1e-6)


def test_layer_norm_centres_before_squaring():
    values = 4096 + np.random.default_rng(0).integers(-8, 8, (3, 64)) / 8
    assert_allclose(F.layer_norm(leaf(values), 64).numpy(), layer_norm(values), atol=1e-3)
    assert not F.layer_norm(paddle.full([2, 37], 3.0), 37).numpy().any()


def test_layer_norm_takes_float32_parameters_for_a_16_bit_input():
    weight = leaf([1, 2])
    y = F.layer_norm(leaf([[1, 3]], "float16"), 2, weight)
    y.backward()
    assert y.dtype == paddle.float16 and y.tolist() == [[-1, 2]]
    assert_allclose(weight.grad.numpy(), [-1, 1], atol=1e-4)


def test_ignored_samples_have_no_loss_and_no_gradient():
    x, labels = leaf([[np.nan, 1], [np.inf, 0]]), paddle.to_tensor([255, 255])
    for weight in (None, paddle.ones([2])):
        loss = F.cross_entropy(x, labels, weight, ignore_index=255)
        assert loss.item() == 0
        for create_graph in (False, True):
            assert not paddle.grad(loss, x, create_graph=create_graph)[0].numpy().any()


def test_an_impossible_class_that_is_not_wanted_costs_nothing():
    target = paddle.to_tensor([[0.5, 0.5, 0]])
    for x, use_softmax in ((leaf([[1, 1, -np.inf]]), True), (leaf([[0.5, 0.5, 0]]), False)):
        loss = F.cross_entropy(x, target, soft_label=True, use_softmax=use_softmax)
        loss.backward()
        assert loss.item() == pytest.approx(np.log(2)) and np.isfinite(x.grad.numpy()).all()


@pytest.mark.parametrize("label", [3, -1, 2**32 + 1, -(2**63)])
@pytest.mark.parametrize("options", [{}, {"use_softmax": False}, {"label_smoothing": 0.1}])
def test_labels_are_checked(label, options):
    for count in (1, 20_000):
        labels = paddle.to_tensor(np.append(np.zeros(count - 1, "int64"), label))
        with pytest.raises(IndexError, match=f"cross_entropy.*label {label} "):
            F.cross_entropy(paddle.ones([count, 3]), labels, **options)


def test_mse_loss_reductions():
    x, y = leaf([1, 2, 3]), paddle.to_tensor([1.0, 0, 0])
    assert F.mse_loss(x, y, "sum").item() == 13
    assert F.mse_loss(x, y).item() == pytest.approx(13 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: F.softmax(x, 2), "axis"),
        (lambda x, y: F.layer_norm(x, 2), r"normalized_shape \[2\].*\[2, 3\]"),
        (lambda x, y: F.layer_norm(x, [1, 2, 3]), "normalized_shape"),
        (lambda x, y: F.layer_norm(x, 3, x), r"weight has shape \[2, 3\]"),
        (lambda x, y: F.layer_norm(x, 3, bias=x[0].astype("float64")), "bias is float64"),
        (lambda x, y: F.layer_norm(x, 3, epsilon=-1), "epsilon"),
        (lambda x, y: F.cross_entropy(x, y[:1]), r"labels must have shape \[2\] or \[2, 1\]"),
        (lambda x, y: F.cross_entropy(x, x), "labels must have shape"),
        (lambda x, y: F.cross_entropy(x, y, soft_label=True), "soft labels"),
        (lambda x, y: F.cross_entropy(x, x, soft_label=True, ignore_index=0), "ignore_index"),
        (lambda x, y: F.cross_entropy(x, y, x[:, 0]), "3 classes"),
        (lambda x, y: F.cross_entropy(x[:, :0], y), "no classes"),
        (lambda x, y: F.cross_entropy(x[0, 0], y[0]), "0-d"),
        (lambda x, y: F.cross_entropy(x, y, label_smoothing=1.5), "label_smoothing"),
        (lambda x, y: F.cross_entropy(x, y, reduction="max"), "'max'"),
        (lambda x, y: F.mse_loss(x, x, "max"), "'max'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, IndexError), match=message):
        call(paddle.ones([2, 3]), paddle.to_tensor([0, 1]))
