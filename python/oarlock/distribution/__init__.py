"""Probability distributions: draws, densities, entropies and divergences."""

from oarlock.distribution.bernoulli import Bernoulli
from oarlock.distribution.beta import Beta
from oarlock.distribution.binomial import Binomial
from oarlock.distribution.categorical import Categorical
from oarlock.distribution.cauchy import Cauchy
from oarlock.distribution.chi2 import Chi2
from oarlock.distribution.continuous_bernoulli import ContinuousBernoulli
from oarlock.distribution.dirichlet import Dirichlet
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.exponential import Exponential
from oarlock.distribution.exponential_family import ExponentialFamily
from oarlock.distribution.gamma import Gamma
from oarlock.distribution.geometric import Geometric
from oarlock.distribution.gumbel import Gumbel
from oarlock.distribution.independent import Independent
from oarlock.distribution.kl import kl_divergence, register_kl
from oarlock.distribution.laplace import Laplace
from oarlock.distribution.lkj_cholesky import LKJCholesky
from oarlock.distribution.lognormal import LogNormal
from oarlock.distribution.multinomial import Multinomial
from oarlock.distribution.multivariate_normal import MultivariateNormal
from oarlock.distribution.normal import Normal
from oarlock.distribution.poisson import Poisson
from oarlock.distribution.student_t import StudentT
from oarlock.distribution.transform import (
    AbsTransform,
    AffineTransform,
    ChainTransform,
    ExpTransform,
    IndependentTransform,
    PowerTransform,
    ReshapeTransform,
    SigmoidTransform,
    SoftmaxTransform,
    StackTransform,
    StickBreakingTransform,
    TanhTransform,
    Transform,
)
from oarlock.distribution.transformed_distribution import TransformedDistribution
from oarlock.distribution.uniform import Uniform

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChainTransform",
    "Chi2",
    "ContinuousBernoulli",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "ExponentialFamily",
    "Gamma",
    "Geometric",
    "Gumbel",
    "Independent",
    "IndependentTransform",
    "LKJCholesky",
    "Laplace",
    "LogNormal",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "Poisson",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "kl_divergence",
    "register_kl",
]
