"""Distributions against their definitions, and their draws against their densities."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oarlock
from oarlock import distribution as D

DRAWS = 40_000


@pytest.fixture(autouse=True)
def seeded():
    oarlock.seed(3)


def tensor(values, grad=False):
    return oarlock.to_tensor(values, "float64", stop_gradient=not grad)


def test_normal_agrees_with_quadrature():
    p, q = D.Normal(tensor(0.5), tensor(2.0)), D.Normal(tensor(-1.0), tensor(3.0))
    x, step = np.linspace(-30, 30, 6001, retstep=True)
    log_p, log_q = p.log_prob(tensor(x)).numpy(), q.log_prob(tensor(x)).numpy()
    mass = p.probs(tensor(x)).numpy() * step
    assert_allclose([mass.sum(), mass @ x, mass @ (x - 0.5) ** 2], [1, 0.5, 4])
    assert_allclose(p.entropy().item(), -mass @ log_p)
    assert_allclose(p.kl_divergence(q).item(), mass @ (log_p - log_q))


@pytest.mark.parametrize("seed", [0, 7])
@pytest.mark.parametrize("loc", [[1.0, -2.0], [1 + 1j, -2j]])
def test_normal_draws(loc, seed):
    d = D.Normal(loc, [0.5, 2.0])
    draws = d.sample([DRAWS], seed)
    assert_allclose(draws.numpy().mean(0), loc, atol=0.04)
    assert_allclose(draws.numpy().std(0), [0.5, 2.0], rtol=0.02)
    assert_allclose(-d.log_prob(draws).numpy().mean(0), d.entropy().numpy(), atol=0.02)
    assert np.array_equal(draws.numpy(), d.sample([DRAWS], seed).numpy()) == bool(seed)


def test_gradients_flow_through_normal_draws():
    loc, scale = tensor([1.0, 2.0], True), tensor(3.0, True)
    draws = D.Normal(loc, scale).rsample([5])
    draws.sum().backward()
    assert loc.grad.tolist() == [5, 5]
    assert_allclose(scale.grad.item(), ((draws - loc) / 3).sum().item())


def test_a_number_takes_the_dtype_of_the_tensor_beside_it():
    for d in (D.Normal(tensor([0.1]), 0.1), D.Normal(0.1, tensor([0.1]))):
        assert (d.loc.item(), d.scale.item()) == (0.1, 0.1)


def test_uniform():
    d = D.Uniform([0.0, -1.0], 3.0)
    draws = d.sample([DRAWS]).numpy()
    assert_allclose(
        [draws.min(0), draws.mean(0), draws.max(0)], [[0, -1], [1.5, 1], [3, 3]], atol=0.03
    )
    assert_allclose(d.log_prob(-0.5).numpy(), [-np.inf, -math.log(4)], rtol=1e-6)


def test_categorical_draws_follow_the_softmax_of_each_row():
    shares = np.array([[[0.1, 0.2, 0.7]], [[0.5, 0.45, 0.05]]])
    draws = D.Categorical(np.log(shares)).sample([2, DRAWS // 2]).numpy()
    assert draws.shape == (2, DRAWS // 2, 2, 1)
    assert_allclose(np.eye(3)[draws].mean((0, 1)), shares, atol=0.01)


def test_categorical_probs_divide_by_the_sum():
    d = D.Categorical([[1.0, 2.0, 5.0], [3.0, 1.0, 4.0]])
    assert (8 * d.probs(oarlock.to_tensor([2, 0]))).tolist() == [[5, 1], [4, 3]]
    assert (8 * d.probs(oarlock.to_tensor([[2], [0]]))).tolist() == [[5], [3]]


def test_masked_categories_leave_values_and_gradients_finite():
    logits = tensor([0.0, math.log(3), -math.inf], True)
    d = D.Categorical(logits)
    entropy = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    assert_allclose(d.entropy().item(), entropy)
    assert_allclose(d.kl_divergence(D.Categorical(np.zeros(3))).item(), math.log(3) - entropy)
    d.entropy().backward()
    slope = 0.25 * 0.75 * math.log(3)
    assert_allclose(logits.grad.numpy(), [slope, -slope, 0])
    assert d.sample([1000]).max().item() == 1


@pytest.mark.parametrize("shares", [[0.2, 0.3, 0.5], [0.25, 0.0, 0.75], [0.0, 1.0, 0.0]])
def test_multinomial_agrees_with_enumeration(shares):
    mass = {}
    for picks in itertools.product(range(3), repeat=4):
        counts = tuple(map(picks.count, range(3)))
        mass[counts] = mass.get(counts, 0) + math.prod(shares[pick] for pick in picks)
    d = D.Multinomial(4, tensor(shares) * 3)
    assert_allclose(d.prob(tensor(list(mass))).numpy(), list(mass.values()))
    entropy = -sum(p * math.log(p) for p in mass.values() if p)
    assert_allclose(d.entropy().item(), entropy, atol=1e-12)


def test_multinomial_draws():
    d = D.Multinomial(5, tensor([[1, 0, 4], [2, 2, 1]]))
    draws = d.sample([DRAWS]).numpy()
    assert (draws.sum(-1) == 5).all()
    assert_allclose(draws.mean(0), d.mean.numpy(), atol=0.03)
    assert_allclose(draws.var(0), d.variance.numpy(), atol=0.03)


def test_bernoulli():
    d = D.Bernoulli(tensor([0.2, 0.9]))
    assert_allclose(d.sample([DRAWS]).numpy().mean(0), [0.2, 0.9], atol=0.01)
    assert_allclose((d.rsample([DRAWS], 0.1).numpy() > 0).mean(0), [0.2, 0.9], atol=0.01)
    assert_allclose(d.prob(tensor([[0], [1]])).numpy(), [[0.8, 0.1], [0.2, 0.9]])
    assert_allclose(d.cdf(tensor([[-1], [0], [1]])).numpy(), [[0, 0], [0.8, 0.1], [1, 1]])
    twin = D.Categorical(np.log([[0.8, 0.2], [0.1, 0.9]]))
    assert_allclose(d.entropy().numpy(), twin.entropy().numpy())


def test_the_slope_of_the_entropy_of_a_coin():
    p = tensor(0.2, True)
    D.Bernoulli(p).entropy().backward()
    assert_allclose(p.grad.item(), math.log(4))


def test_no_draws():
    assert D.Categorical([[1.0, 2.0]]).sample([0]).shape == [0, 1]
    assert D.Multinomial(2, tensor([1, 2])).sample([0]).shape == [0, 2]


def test_independent_sums_over_the_event():
    base, x = D.Normal(np.zeros((2, 3)), 1.0), tensor(np.ones((2, 3)))
    joint = D.Independent(base, 1)
    assert (joint.batch_shape, joint.event_shape) == ((2,), (3,))
    assert_allclose(joint.log_prob(x).numpy(), base.log_prob(x).numpy().sum(1))
    assert_allclose(joint.entropy().numpy(), base.entropy().numpy().sum(1))


def test_the_nearest_registered_formula_is_used():
    class Special(D.Normal):
        pass

    special, plain = Special(0.0, 1.0), D.Normal(0.0, 1.0)
    D.register_kl(Special, D.Distribution)(lambda p, q: tensor(7.0))
    assert (D.kl_divergence(special, plain).item(), D.kl_divergence(plain, special).item()) == (
        7,
        0,
    )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: D.Normal("a", 1), TypeError, "expected numbers"),
        (lambda: D.Normal([1, 2], [1, 2, 3]), ValueError, "do not broadcast"),
        (lambda: D.Normal(0, 1).sample([-1]), ValueError, "negative"),
        (lambda: D.Normal(0, 1).kl_divergence(D.Normal(1j, 1)), ValueError, "complex"),
        (lambda: D.Normal(0, 1).kl_divergence(D.Uniform(0, 1)), NotImplementedError, "and Uniform"),
        (lambda: D.Categorical(1.0), ValueError, "last axis"),
        (lambda: D.Categorical([1, 2]).probs(tensor([1])), ValueError, "integers"),
        (lambda: D.Multinomial(0, tensor([1])), ValueError, "total_count"),
        (lambda: D.Independent(D.Normal(0, 1), 1), ValueError, "batch shape"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()
