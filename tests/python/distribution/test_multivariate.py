"""The distributions over vectors and over correlation matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import oarlock
from oarlock import distribution as D
from support.matrix_samples import gradient, normal, with_eigenvalues

MEANS = normal((2, 3))
COVARIANCE = with_eigenvalues([0.5, 1, 3])
SPREADS = {
    "covariance_matrix": COVARIANCE,
    "precision_matrix": np.linalg.inv(COVARIANCE),
    "scale_tril": np.linalg.cholesky(COVARIANCE),
}
tensor = oarlock.to_tensor


@pytest.fixture(autouse=True)
def seeded():
    oarlock.seed(3)


@pytest.mark.parametrize("spread", SPREADS)
def test_the_normal_distribution_is_that_of_scipy(spread):
    d = D.MultivariateNormal(tensor(MEANS), **{spread: tensor(SPREADS[spread])})
    assert (d.batch_shape, d.event_shape, getattr(d, spread).shape) == ((2,), (3,), [2, 3, 3])
    points, draws = normal((5, 2, 3), seed=1), d.sample([40_000]).numpy()
    for i, mean in enumerate(MEANS):
        law = stats.multivariate_normal(mean, COVARIANCE)
        assert_allclose(d.log_prob(tensor(points))[:, i], law.logpdf(points[:, i]))
        assert_allclose(d.entropy()[i], law.entropy())
        assert_allclose(d.variance[i], COVARIANCE.diagonal())
        assert_allclose(draws[:, i].mean(0), mean, atol=0.04)
        assert_allclose(np.cov(draws[:, i].T), COVARIANCE, atol=0.06)


def test_the_divergence_of_normal_distributions():
    other = np.diag([1.0, 2, 4])
    p, q = map(D.MultivariateNormal, map(tensor, MEANS), map(tensor, (COVARIANCE, other)))
    offset, ratio = MEANS[0] - MEANS[1], np.linalg.solve(other, COVARIANCE)
    want = ratio.trace() + offset @ np.linalg.solve(other, offset) - 3 - np.linalg.slogdet(ratio)[1]
    assert_allclose(D.kl_divergence(p, q), want / 2)


def test_normal_draws_are_differentiable():
    def spread(covariance):
        d = D.MultivariateNormal(oarlock.zeros([3], "float64"), covariance)
        assert d.sample().stop_gradient
        return d.rsample([40_000]).square().mean(0).sum()

    assert_allclose(gradient(spread, COVARIANCE), np.eye(3), atol=0.04)


@pytest.mark.parametrize("method", ["onion", "cvine"])
def test_each_correlation_has_its_beta_law(method):
    concentrations = np.array([0.7, 3])
    factors = D.LKJCholesky(4, tensor(concentrations), method).sample([5000]).numpy()
    assert not np.triu(factors, 1).any()
    correlations = factors @ factors.swapaxes(-2, -1)
    assert_allclose(correlations.diagonal(0, -2, -1), 1)
    for k, concentration in enumerate(concentrations):
        law = stats.beta(concentration + 1, concentration + 1, loc=-1, scale=2)
        for i, j in zip(*np.tril_indices(4, -1), strict=True):
            assert stats.kstest(correlations[:, k, i, j], law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("concentration", [1.0, 2.5])
def test_the_density_of_factors_integrates_to_one(concentration):
    """Rows 1 and 2 range over an interval and a disc, by angles."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    a, b = np.meshgrid(nodes * np.pi / 2, (nodes + 1) * np.pi / 4, indexing="ij")
    factors = np.zeros((40, 40, 3, 3))
    factors[..., 0, 0], factors[..., 1, 0], factors[..., 1, 1] = 1, np.sin(a), np.cos(a)
    factors[..., 2, 0], factors[..., 2, 2] = np.sin(b), np.cos(b)
    density = D.LKJCholesky(3, tensor(concentration, "float64")).prob(tensor(factors)).numpy()
    volume = np.cos(a) * 2 * np.pi * np.sin(b) * np.cos(b) * np.pi**2 / 8
    assert weights @ (density * volume) @ weights == pytest.approx(1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: D.MultivariateNormal(oarlock.zeros([2])), "exactly one"),
        (lambda: D.MultivariateNormal(oarlock.zeros([2]), oarlock.ones([2])), "not square"),
        (lambda: D.MultivariateNormal(oarlock.zeros([3]), oarlock.eye(2)), "does not go with"),
        (lambda: D.MultivariateNormal(oarlock.zeros([2]), -oarlock.eye(2)), "positive definite"),
        (lambda: D.LKJCholesky(1), "at least 2"),
        (lambda: D.LKJCholesky(2, 0.0), "positive"),
        (lambda: D.LKJCholesky(2, 1.0, "other"), "sample_method"),
    ],
)
def test_bad_parameters(make, message):
    with pytest.raises(ValueError, match=message):
        make()
