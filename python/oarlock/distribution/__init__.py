"""Probability distributions: draws, densities, entropies and divergences."""

from oarlock.distribution.bernoulli import Bernoulli
from oarlock.distribution.categorical import Categorical
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.independent import Independent
from oarlock.distribution.kl import kl_divergence, register_kl
from oarlock.distribution.multinomial import Multinomial
from oarlock.distribution.normal import Normal
from oarlock.distribution.uniform import Uniform

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Independent",
    "Multinomial",
    "Normal",
    "Uniform",
    "kl_divergence",
    "register_kl",
]
