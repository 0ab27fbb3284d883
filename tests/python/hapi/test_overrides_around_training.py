"""What a program overrides or sets in metrics, distributions and image transforms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oarlock as paddle
from oarlock import distribution, metric
from oarlock.vision import transforms

SHARES = paddle.to_tensor([0.25, 0.75])


def subclass(base, **members):
    return type(base)("Own", (base,), members)


def test_metrics():
    named = subclass(metric.Accuracy, _init_name=lambda self, name: setattr(self, "_name", ["own"]))
    assert named().name() == ["own"]
    auc = subclass(metric.Auc, trapezoid_area=staticmethod(lambda x1, x2, y1, y2: (x1 - x2) / 4))()
    auc.update(np.array([[0.2, 0.8], [0.6, 0.4]]), np.array([1, 0]))
    assert auc.accumulate() == 0.25
    for base in (metric.Precision, metric.Recall, metric.Auc):
        subclass(base, reset=lambda self: pytest.fail("the constructor called reset"))()


@pytest.mark.parametrize(
    ("base", "arguments"),
    [(distribution.Normal, 2), (distribution.Categorical, 1), (distribution.Bernoulli, 1)],
)
def test_the_divergence_is_that_of_the_method(base, arguments):
    own = subclass(base, kl_divergence=lambda p, q: base.kl_divergence(p, q) + 7)
    p = own(*[SHARES] * arguments)
    assert_allclose(distribution.kl_divergence(p, p).numpy(), 7)


def test_an_override_changes_no_other_formula():
    def fail(*_):
        pytest.fail("it was called")

    coin = subclass(distribution.Bernoulli, log_prob=fail)(SHARES)
    coin.entropy(), coin.kl_divergence(coin)
    subclass(distribution.Normal, log_prob=fail)(0.0, 1.0).probs(SHARES)
    subclass(distribution.Uniform, entropy=fail)(0.0, 1.0).log_prob(SHARES)
    assert subclass(distribution.Multinomial, mean=property(fail))(16, SHARES).variance[0] == 3


def test_parameters_can_be_replaced():
    coin = distribution.Bernoulli(SHARES)
    coin.logits = paddle.zeros([2])
    assert_allclose(coin.prob(paddle.ones([2])).numpy(), 0.5)
    normal = distribution.Normal(0.0, 1.0)
    normal.loc = paddle.zeros([9])
    assert len(set(normal.sample().tolist())) > 1 and normal.entropy().shape == [9]
    joint = distribution.Independent(distribution.Normal(paddle.ones([2, 3]), 1.0), 1)
    joint._reinterpreted_batch_rank = 2
    assert joint.entropy().shape == []


def test_an_override_that_would_never_be_called_is_refused():
    with pytest.raises(NotImplementedError, match="_logits_to_probs"):
        subclass(distribution.Categorical, _logits_to_probs=print)(SHARES)


def test_transforms():
    image = np.arange(36, dtype="uint8").reshape(6, 6, 1)
    crop = subclass(transforms.RandomCrop, _get_param=lambda *_: (1, 2, 1, 2))(3)
    assert crop(image).ravel().tolist() == [8, 9]
    box = subclass(transforms.RandomResizedCrop, _dynamic_get_param=lambda *_: (1, 2, 1, 1))(2)
    assert box(image).ravel().tolist() == [8] * 4
    for base in (transforms.RandomHorizontalFlip, transforms.RandomVerticalFlip):
        assert subclass(base, _dynamic_apply_image=lambda *_: "own")()(image) == "own"
    assert subclass(transforms.Resize, _get_apply=lambda *_: None)(3)(image) is image
