"""Families of distributions against SciPy's, and their divergences against sums of densities."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import oarlock
from oarlock import distribution as D

DRAWS = 20_000


@pytest.fixture(autouse=True)
def seeded():
    oarlock.seed(3)


def tensor(values, grad=False):
    return oarlock.to_tensor(values, "float64", stop_gradient=not grad)


def continuous_bernoulli(p):
    rate = math.log(1 / p - 1)  # Below a half, it is an exponential that is cut off at 1.
    return stats.truncexpon(rate, scale=1 / rate) if rate else stats.uniform()


# Each with SciPy's law, and two sets of parameters.
FAMILIES = [
    (D.Beta, stats.beta, (0.7, 2), (3, 1.5)),
    (D.Binomial, stats.binom, (7, 0.3), (9, 0.6)),
    (D.Cauchy, stats.cauchy, (1, 2), (-1, 0.5)),
    (D.Chi2, stats.chi2, (3,), (5,)),
    (D.ContinuousBernoulli, continuous_bernoulli, (0.2,), (0.4,)),
    (D.ContinuousBernoulli, continuous_bernoulli, (0.5,), (0.4991,)),
    (D.Exponential, lambda rate: stats.expon(scale=1 / rate), (2,), (0.5,)),
    (D.Gamma, lambda a, rate: stats.gamma(a, scale=1 / rate), (2.5, 2), (1, 3)),
    (D.Geometric, lambda p: stats.geom(p, loc=-1), (0.3,), (0.6,)),
    (D.Gumbel, stats.gumbel_r, (1, 2), (0, 1)),
    (D.Laplace, stats.laplace, (1, 2), (-1, 0.5)),
    (D.LogNormal, lambda m, s: stats.lognorm(s, scale=math.exp(m)), (0.5, 0.7), (0, 1)),
    (D.Poisson, stats.poisson, (3.5,), (101,)),
    (D.StudentT, stats.t, (5, 1, 2), (2.5, 0, 1)),
]
each_family = pytest.mark.parametrize(("kind", "law_of", "first", "second"), FAMILIES)


def log_density(law, x):
    return law.logpmf(x) if hasattr(law, "pmf") else law.logpdf(x)


@each_family
def test_formulas_and_draws(kind, law_of, first, second):
    d = kind(*map(tensor, zip(first, second, strict=True)))
    draws = d.sample([DRAWS]).numpy()
    shares = np.array([0.01, 0.3, 0.5, 0.95])
    for i, law in enumerate([law_of(*first), law_of(*second)]):
        x = law.ppf(shares)
        assert_allclose(d.log_prob(tensor(x[:, None]))[:, i], log_density(law, x), atol=1e-9)
        assert_allclose(d.entropy()[i], law.entropy(), atol=1e-9)
        if kind is not D.Cauchy:
            assert_allclose([d.mean[i].item(), d.variance[i].item()], law.stats(), atol=1e-7)
        if hasattr(d, "cdf"):
            assert_allclose(d.cdf(tensor(x[:, None]))[:, i], law.cdf(x), atol=1e-9)
        if hasattr(d, "icdf"):
            assert_allclose(d.icdf(tensor(shares[:, None]))[:, i], x, atol=1e-9)
        x = law.ppf(np.linspace(0.001, 0.999, 200))
        seen = np.searchsorted(np.sort(draws[:, i]), x, "right") / DRAWS
        assert np.abs(seen - law.cdf(x)).max() < 1.95 / DRAWS**0.5  # Kolmogorov's, at 0.001.


@pytest.mark.parametrize(
    ("kind", "law_of", "first", "second"),
    [
        *(family for family in FAMILIES if family[0] not in (D.Gumbel, D.StudentT)),
        (D.Uniform, lambda low, high: stats.uniform(low, high - low), (0, 1), (-1, 3)),
    ],
)
def test_divergences(kind, law_of, first, second):
    p, q = law_of(*first), law_of(*second)

    def gain(x):
        return log_density(p, x) - log_density(q, x)

    if hasattr(p, "pmf"):
        counts = np.arange(p.ppf(1 - 1e-12) + 1)
        want = p.pmf(counts) @ gain(counts)
    else:
        want = integrate.tanhsinh(lambda u: gain(p.ppf(u)), 1e-12, 1 - 1e-12, minlevel=8).integral
    found = D.kl_divergence(kind(*map(tensor, first)), kind(*map(tensor, second)))
    assert_allclose(found.item(), want, rtol=1e-5, atol=1e-12)


@each_family
def test_gradients_of_densities_and_entropies(kind, law_of, first, second):
    fixed = first[:1] if kind is D.Binomial else ()

    def formulas(*parameters):
        d = kind(*fixed, *parameters)
        return d.log_prob(tensor(law_of(*first).ppf([0.1, 0.7]))) + d.entropy()

    assert oarlock.autograd.gradcheck(formulas, [tensor(x, True) for x in first[len(fixed) :]])


@pytest.mark.parametrize("kind", [D.Cauchy, D.Gumbel, D.Laplace, D.LogNormal])
def test_gradients_flow_through_rsample(kind):
    def draw(loc, scale):
        oarlock.seed(1)
        return kind(loc, scale).rsample([3])

    assert oarlock.autograd.gradcheck(draw, [tensor([1, 2], True), tensor(0.5, True)])


def test_dirichlet():
    a, b, x = [0.5, 2.0, 3.0], [1.0, 1.0, 4.0], [0.2, 0.3, 0.5]
    d, law = D.Dirichlet(tensor(a)), stats.dirichlet(a)
    assert_allclose([d.mean.numpy(), d.variance.numpy()], [law.mean(), law.var()])
    assert_allclose([d.entropy().item(), d.log_prob(x).item()], [law.entropy(), law.logpdf(x)])
    draws, other = d.sample([DRAWS]), D.Dirichlet(tensor(b))
    assert stats.kstest(draws.numpy()[:, 0], stats.beta(0.5, 5).cdf).pvalue > 1e-3
    gain = (d.log_prob(draws) - other.log_prob(draws)).mean().item()
    assert_allclose(D.kl_divergence(d, other).item(), gain, atol=0.04)


def test_small_concentrations_give_draws_at_the_corners_with_finite_densities():
    d = D.Beta(1e-4, 3e-4)
    draws = d.sample([DRAWS])
    assert_allclose([draws.mean().item(), draws.var().item()], [1 / 4, 3 / 16], atol=0.01)
    assert d.log_prob(draws).isfinite().all()


def test_the_ends_of_the_parameters():
    certain = D.Binomial(3, tensor([0, 1]))
    assert certain.entropy().tolist() == [0, 0]
    assert certain.prob(tensor([[0], [3], [4]])).tolist() == [[1, 0], [0, 1], [0, 0]]
    assert D.kl_divergence(D.Binomial(4, 0.5), D.Binomial(3, 0.5)).item() == math.inf
    assert D.kl_divergence(D.Uniform(0, 2), D.Uniform(1, 5)).item() == math.inf
    assert (D.Geometric(1.0).entropy().item(), D.Geometric(1.0).sample().item()) == (0, 0)
    assert (D.Poisson(0.0).entropy().item(), D.Poisson(0.0).prob(0).item()) == (0, 1)
    assert D.Gamma(1.0, 1.0).log_prob(0).item() == 0
    assert D.Gamma(tensor([]), 1.0).sample([2]).shape == [2, 0]


def test_a_family_of_ones_own_gets_its_entropy_and_divergence():
    class Gaussian(D.ExponentialFamily):
        _mean_carrier_measure = -math.log(2 * math.pi) / 2

        def __init__(self, loc, scale):
            self.loc, self.scale = loc, scale
            super().__init__(loc.shape)

        @property
        def _natural_parameters(self):
            return self.loc / self.scale**2, -0.5 / self.scale**2

        def _log_normalizer(self, x, y):
            return -(x**2) / (4 * y) - (-2 * y).log() / 2

    scale = tensor(2.0, True)
    first, second = (tensor([1, 2]), scale), (tensor([[0], [5]]), tensor(3.0))
    entropy = Gaussian(*first).entropy()
    assert_allclose(entropy.numpy(), D.Normal(*first).entropy().numpy())
    assert_allclose(oarlock.grad(entropy.sum(), scale)[0].item(), 1)
    assert_allclose(
        D.kl_divergence(Gaussian(*first), Gaussian(*second)).numpy(),
        D.kl_divergence(D.Normal(*first), D.Normal(*second)).numpy(),
    )
    with pytest.raises(NotImplementedError, match="different families"):
        D.kl_divergence(Gaussian(*first), D.Gamma(1.0, 1.0))


def test_a_gamma_draw_passes_a_gradient_to_its_rate():
    rate = oarlock.to_tensor([1.0, 2.0], stop_gradient=False)
    draw = D.Gamma(oarlock.ones([2]), rate).rsample()
    np.testing.assert_allclose(oarlock.grad(draw, rate)[0].numpy(), (-draw / rate).numpy(), 1e-6)
