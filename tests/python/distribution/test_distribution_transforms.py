"""Transforms against their own Jacobians, and transformed distributions against known ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oarlock
from oarlock import distribution as D


def tensor(values, grad=False):
    return oarlock.to_tensor(values, "float64", stop_gradient=not grad)


class Doubling(D.Transform):
    def _forward(self, x):
        return 2 * x

    def _inverse(self, y):
        return y / 2

    def _inverse_log_det_jacobian(self, y):
        return oarlock.full_like(y, 0.5).log()


AFFINE = D.AffineTransform(tensor([1, 2, 3]), tensor(-2))


@pytest.mark.parametrize(
    "transform",
    [
        AFFINE,
        Doubling(),
        D.ChainTransform([AFFINE, D.StickBreakingTransform(), D.ExpTransform()]),
        D.ExpTransform(),
        D.PowerTransform(tensor([2, 3, -1])),
        D.ReshapeTransform([3], [1, 3]),
        D.SigmoidTransform()(D.TanhTransform()),
        D.StackTransform(
            [D.ExpTransform(), D.AffineTransform(tensor(1), tensor(3)), Doubling()], -1
        ),
        D.StickBreakingTransform(),
        D.TanhTransform(),
    ],
)
def test_inverses_and_determinants(transform):
    if transform._domain.event_rank == 0:
        transform = D.IndependentTransform(transform, 1)
    x = tensor([[0.3, 1.2, 0.7], [2.0, 0.1, 0.5]], True)
    y = transform(x)
    assert transform._codomain.constraint(y).all()
    assert list(transform.forward_shape(x.shape)) == y.shape
    assert list(transform.inverse_shape(y.shape)) == x.shape
    assert_allclose(transform.inverse(y).numpy(), x.numpy())
    jacobian = oarlock.autograd.jacobian(y.reshape([2, -1])[:, :3], x, 0)[:].numpy()
    want = np.linalg.slogdet(jacobian)[1]
    if y.shape[-1] == 4 and isinstance(transform, D.ChainTransform):
        want += np.log(y.numpy()[:, 3])  # The last step stretches the fourth share too.
    assert_allclose(transform.forward_log_det_jacobian(x).numpy(), want, atol=1e-12)
    assert_allclose(transform.inverse_log_det_jacobian(y).numpy(), -want, atol=1e-12)


def test_transforms_that_are_not_injective():
    x = tensor([-1, 2])
    assert [y.tolist() for y in D.AbsTransform().inverse(x.abs())] == [[-1, -2], [1, 2]]
    assert_allclose(D.SoftmaxTransform()(tensor([1, 3]).log()).numpy(), [0.25, 0.75])
    with pytest.raises(NotImplementedError, match="not injective"):
        D.AbsTransform()(D.Normal(0, 1)).log_prob(x)


def test_a_transformed_distribution_counts_a_shared_scale_for_each_element():
    base = D.Independent(D.Normal(tensor([[0, 0, 0]] * 2), 1), 1)
    d = D.TransformedDistribution(base, [AFFINE, D.ReshapeTransform([3], [3, 1])])
    assert (d.batch_shape, d.event_shape) == ((2,), (3, 1))
    draws = d.sample([5])
    want = D.Normal(tensor([1, 2, 3]), 2).log_prob(draws[..., 0]).sum(-1)
    assert_allclose(d.log_prob(draws).numpy(), want.numpy())


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"\(2,\) does not end in \(3,\)"):
        D.ReshapeTransform([3], [1, 3])(tensor([1, 2]))
    with pytest.raises(ValueError, match="takes events of 1 axes"):
        D.StickBreakingTransform()(D.Normal(0, 1))
    with pytest.raises(ValueError, match="1 transforms for axis 0"):
        D.StackTransform([AFFINE])(tensor([1, 2]))
    with pytest.raises(TypeError, match="list of transforms"):
        D.ChainTransform([abs])
