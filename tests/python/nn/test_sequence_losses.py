"""What the op table cannot say of CTC and the transducer: long inputs, scaled gradients, errors."""

import math

import numpy as np
import pytest

import oarlock as P
from oarlock import nn
from oarlock.nn import functional as F


def logits_of(*shape):
    return P.to_tensor(np.random.default_rng(0).normal(size=shape), stop_gradient=False)


def ints(*lists):
    return [P.to_tensor(values) for values in lists]


def gradient(loss, x, **options):
    return P.grad(loss.sum(), x, **options)[0].numpy()


def test_uniform_logits_count_the_alignments_without_underflow():
    steps, count, classes = 1500, 200, 300
    labels = P.arange(1, count + 1).unsqueeze(0)
    loss = nn.CTCLoss(reduction="sum")(
        P.zeros([steps, 1, classes]), labels, *ints([steps], [count])
    )
    alignments = math.comb(steps + count, 2 * count)
    assert float(loss) == pytest.approx(steps * math.log(classes) - math.log(alignments), rel=1e-6)


def test_the_kernels_gradient_is_the_composites_for_any_lengths():
    rng = np.random.default_rng(1)
    x = logits_of(40, 12, 4)
    targets = ints(rng.integers(1, 4, (40, 7)), rng.integers(0, 13, 40), rng.integers(0, 8, 40))
    fused, composed = (
        gradient(
            F.ctc_loss(x.transpose([1, 0, 2]), *targets, reduction="none"), x, create_graph=how
        )
        for how in (False, True)
    )
    assert np.abs(fused).max() > 0.5
    np.testing.assert_allclose(fused, composed, atol=1e-12)


def test_norm_by_times_scales_only_the_gradient():
    x, targets = logits_of(4, 2, 3), ints([[1], [2]], [4, 2], [1, 1])
    plain, normed = (nn.CTCLoss()(x, *targets, norm_by_times=how) for how in (False, True))
    assert float(plain) == float(normed)
    np.testing.assert_allclose(gradient(normed, x), gradient(plain, x) / [[4], [2]])


def test_zero_infinity_drops_an_impossible_sample():
    x = P.to_tensor([[[0.0, -math.inf], [0.0, 0.0]]], stop_gradient=False)
    targets = ints([[1], [1]], [1, 1], [1, 1])
    assert F.ctc_loss(x, *targets, reduction="none").tolist()[0] == math.inf
    loss = F.ctc_loss(x, *targets, reduction="sum", zero_infinity=True)
    assert float(loss) == pytest.approx(math.log(2))
    np.testing.assert_allclose(gradient(loss, x), [[[0, 0], [0.5, -0.5]]])


def test_padding_may_be_any_label_and_batches_may_be_empty():
    x = logits_of(3, 1, 3)
    padded = F.ctc_loss(x, *ints([[2, -7, 99]], [3], [1]))
    assert float(padded) == float(F.ctc_loss(x, *ints([[2]], [3], [1])))
    none = P.zeros([0], "int64")
    assert F.ctc_loss(x[:, :0], none.reshape([0, 1]), none, none, reduction="none").shape == [0]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (([[3]], [3], [1]), r"labels holds 3, which is outside \[0, 2\]"),
        (([[1]], [4], [1]), "input_lengths holds 4"),
        (([[1]], [3], [2]), "label_lengths holds 2"),
        (([[1]], [3, 3], [1]), "input_lengths has shape"),
    ],
)
def test_bad_targets_are_named(targets, message):
    with pytest.raises(ValueError, match=f"ctc_loss.*{message}"):
        F.ctc_loss(logits_of(3, 1, 3), *ints(*targets))


def test_fastemit_enlarges_only_the_labels_gradient():
    x, targets = logits_of(1, 3, 2, 2), ints([[1]], [3], [1])
    plain, fast = (nn.RNNTLoss(fastemit_lambda=share)(x, *targets) for share in (0, 0.5))
    assert float(plain) == float(fast)
    np.testing.assert_allclose(gradient(fast, x), gradient(plain, x) * [1, 1.5])


@pytest.mark.parametrize("padding", [-math.inf, math.nan])
@pytest.mark.parametrize("is_batch_major", [False, True])
def test_padded_frames_may_hold_anything(padding, is_batch_major):
    def gradient(fill):
        values = np.sin(np.arange(36.0)).reshape(6, 2, 3)
        values[4:, 0] = fill
        x = P.to_tensor(values, stop_gradient=False)
        logits = x.swapaxes(0, 1).contiguous().swapaxes(0, 1) if is_batch_major else x
        F.ctc_loss(logits, *map(P.to_tensor, ([[1], [2]], [4, 6], [1, 1]))).backward()
        return x.grad.tolist()

    assert gradient(padding) == gradient(1)
