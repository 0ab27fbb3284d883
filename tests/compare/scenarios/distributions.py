"""Probability distributions. Draws are seen only through their shapes and dtypes."""

import numpy as np
import paddle

from . import attempt, constant, leaf, sample

D = paddle.distribution


def _with_gradients(result, *leaves):
    weighted = (result * constant(sample(*result.shape, seed=9))).sum()
    return [result, *paddle.grad(weighted, leaves, retain_graph=True, allow_unused=True)]


def _form(draws):
    return paddle.zeros_like(draws), draws.stop_gradient


def parameters():
    pairs = {
        "numbers": (0, 2),
        "lists": ([0.0], [[2.0], [3.0]]),
        "arrays": (np.zeros(2), np.full(2, 2.0)),
        "array and number": (np.zeros(2), 2.0),
        "list and array": ([0.0, 0.25], np.full(2, 2.0)),
        "integers": (np.zeros(2, int), np.ones(2, int)),
        "tensors": (leaf([0.0, 0.25]), leaf([2.0, 3.0])),
    }
    for kind in (D.Normal, D.Uniform):
        for label, pair in pairs.items():
            d, value = kind(*pair), constant([0.5], "float32")
            seen = d.batch_shape, _form(d.sample([3])), d.entropy(), d.log_prob(value)
            yield f"{kind.__name__} of {label}", seen
    yield "text", attempt(D.Normal, "a", 1.0)
    yield "shapes", attempt(D.Normal, [1.0, 2.0], [1.0, 2.0, 3.0])
    yield "number as the shape", attempt(D.Normal(0.0, 1.0).sample, 3)
    yield "tensor and number", attempt(lambda: D.Normal(constant([1.0]), 2.0).entropy())
    yield "broadcast batch", D.Normal(constant([1.0]), constant([1.0, 2.0])).batch_shape


def normal():
    loc, scale, value = leaf(sample(2, 3)), leaf(sample(3, seed=1) + 2), leaf(sample(4, 1, 3))
    d, other = D.Normal(loc, scale), D.Normal(leaf(0.5), leaf([1.0, 2.0, 3.0]))
    yield "moments", (d.mean, d.variance)
    yield "entropy", _with_gradients(d.entropy(), scale)
    for name in ("log_prob", "probs", "prob"):
        yield name, _with_gradients(getattr(d, name)(value), loc, scale, value)
    yield "divergence", _with_gradients(d.kl_divergence(other), loc, scale, other.loc, other.scale)
    yield "rsample", _form(d.rsample([5]))
    joint = D.Independent(d, 1)
    yield "independent", (joint.batch_shape, joint.event_shape, joint.log_prob(value))
    d = D.Normal(1 + 1j, 2.0)
    yield (
        "complex",
        (d.entropy(), d.log_prob(constant([2 + 3j], "complex64")), _form(d.sample([2]))),
    )
    yield "complex divergence", d.kl_divergence(D.Normal(2 + 2j, 3.0))


def uniform():
    low, high, value = leaf([0.0]), leaf([2.0]), constant([-1, 0, 1, 2])
    yield "log_prob", D.Uniform(low, high).log_prob(value)
    yield "probs", _with_gradients(D.Uniform(low, high).probs(value), low, high)


def categorical():
    for shape in ([3], [2, 3], [4, 2, 3]):
        logits, others = leaf(sample(*shape) + 2), leaf(sample(*shape, seed=1))
        d, rank = D.Categorical(logits), len(shape)
        yield f"{rank} sample", (_form(d.sample([5, 1])), _form(d.sample([])))
        yield f"{rank} entropy", _with_gradients(d.entropy(), logits)
        divergence = D.kl_divergence(d, D.Categorical(others))
        yield f"{rank} divergence", _with_gradients(divergence, logits, others)
        yield f"{rank} shared", _with_gradients(d.probs(constant([2, 0], "int64")), logits)
        each = constant(np.arange(np.prod(shape[:-1])).reshape(*shape[:-1], 1) % 3, "int64")
        yield f"{rank} by row", _with_gradients(d.log_prob(each), logits)
        yield f"{rank} from the end", d.probs(-1 - each)
        yield f"{rank} too large", attempt(d.probs, each + 3)
    yield "masked", D.Categorical([0.0, 0.0, -np.inf]).entropy()


def multinomial():
    weights, counts = leaf(sample(2, 3) + 2), leaf([[[1, 0, 3]], [[2, 1, 1]]])
    d = D.Multinomial(4, weights)
    yield "attributes", (d.batch_shape, d.event_shape, d.probs, d.mean, d.variance)
    yield "sample", _form(d.sample([5]))
    yield "log_prob", _with_gradients(d.log_prob(counts), weights)
    yield "prob", d.prob(counts)
    yield "entropy", _with_gradients(d.entropy(), weights)
    yield "no draws", attempt(D.Multinomial, 0, weights)
    yield "no categories", attempt(D.Multinomial, 1, constant(1.0))
    yield "impossible category", D.Multinomial(4, constant([1.0, 0.0, 5.0])).entropy()


def bernoulli():
    p, value = leaf([0.1, 0.3, 0.8]), leaf([0.0, 1.0, 1.0])
    d = D.Bernoulli(p)
    yield "attributes", (d.mean, d.variance, d.logits, d.cdf(value))
    yield "draws", (_form(d.sample([2])), _form(d.rsample([2])))
    yield "log_prob", d.log_prob(value)  # Paddle crashes in `grad` of it.
    yield "entropy", _with_gradients(d.entropy(), p)
    yield "divergence", _with_gradients(d.kl_divergence(D.Bernoulli(leaf([0.5]))), p)
    yield "certain", D.Bernoulli(constant([0.0, 1.0], "float32")).logits


def families():
    a, b, counts = leaf([0.3, 0.6]), leaf([2.0, 3.0]), constant([1.0, 2.0])
    x, others = constant([0.4, 0.7]), (constant([0.5, 0.25]), constant([1.5, 4.0]))
    for name, (make, value, has_divergence) in {
        "Beta": (D.Beta, x, True),
        "Binomial": (lambda a, b: D.Binomial(4, a), counts, True),
        "Cauchy": (D.Cauchy, x, True),
        "Chi2": (lambda a, b: D.Chi2(a), x, True),
        "ContinuousBernoulli": (lambda a, b: D.ContinuousBernoulli(a), x, True),
        "Dirichlet": (lambda a, b: D.Dirichlet(a), constant([0.4, 0.6]), True),
        "Exponential": (lambda a, b: D.Exponential(a), x, True),
        "Gamma": (D.Gamma, x, True),
        "Gumbel": (D.Gumbel, x, False),
        "Laplace": (D.Laplace, x, True),
        "LogNormal": (D.LogNormal, x, True),
        "Poisson": (lambda a, b: D.Poisson(a), counts, True),
        "StudentT": (lambda a, b: D.StudentT(b * 2, a, b), x, False),
    }.items():
        d = make(a, b)
        yield f"{name} sample", (d.batch_shape, d.event_shape, _form(d.sample([3])))
        yield f"{name} moments", attempt(lambda d=d: (d.mean, d.variance))
        yield f"{name} log_prob", d.log_prob(value)  # Paddle crashes in `grad` of several.
        yield f"{name} entropy", d.entropy()
        if has_divergence:
            yield f"{name} divergence", D.kl_divergence(d, make(*others))
    d = D.Geometric(a)
    yield "Geometric", (d.mean, d.entropy(), d.pmf(2), d.log_pmf(counts), d.cdf(counts))
    yield "Geometric divergence", d.kl_divergence(D.Geometric(others[0]))


def transforms():
    x, a = leaf(sample(2, 2) + 1.5), constant([0.3, 0.6])
    for transform in (
        D.AffineTransform(a, -a),
        D.ChainTransform([D.ExpTransform(), D.StickBreakingTransform()]),
        D.IndependentTransform(D.SigmoidTransform(), 1),
        D.PowerTransform(a),
        D.ReshapeTransform((2,), (1, 2)),
        D.StackTransform([D.ExpTransform(), D.TanhTransform()], 1),
    ):
        name, y = type(transform).__name__, transform.forward(x)
        yield name, (*_with_gradients(y, x), transform.inverse(y))
        yield f"{name} determinant", transform.forward_log_det_jacobian(x)
        d = D.TransformedDistribution(D.Normal(x, x), [transform])
        yield f"{name} distribution", (d.batch_shape, d.event_shape, d.log_prob(y))
