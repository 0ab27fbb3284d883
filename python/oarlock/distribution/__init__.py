"""Probability distributions: draws, densities, entropies and divergences."""

from oarlock.distribution._base import Distribution, Independent
from oarlock.distribution._continuous import Normal, Uniform
from oarlock.distribution._discrete import Bernoulli, Categorical, Multinomial
from oarlock.distribution._kl import kl_divergence, register_kl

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
