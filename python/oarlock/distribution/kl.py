"""Formulas for the divergence between two distributions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from oarlock._C import Tensor
from oarlock.distribution.bernoulli import Bernoulli
from oarlock.distribution.beta import Beta
from oarlock.distribution.binomial import Binomial
from oarlock.distribution.categorical import Categorical
from oarlock.distribution.cauchy import Cauchy
from oarlock.distribution.continuous_bernoulli import ContinuousBernoulli
from oarlock.distribution.dirichlet import Dirichlet
from oarlock.distribution.distribution import KL_FORMULAS, Distribution
from oarlock.distribution.distribution import kl_divergence as kl_divergence
from oarlock.distribution.exponential import Exponential
from oarlock.distribution.exponential_family import ExponentialFamily, bregman_divergence
from oarlock.distribution.gamma import Gamma
from oarlock.distribution.geometric import Geometric
from oarlock.distribution.laplace import Laplace
from oarlock.distribution.lognormal import LogNormal
from oarlock.distribution.multivariate_normal import MultivariateNormal
from oarlock.distribution.normal import Normal
from oarlock.distribution.poisson import Poisson
from oarlock.distribution.uniform import Uniform

_Formula = TypeVar("_Formula", bound=Callable[[Any, Any], Tensor])

for _kind in (
    *(Bernoulli, Binomial, Categorical, Geometric, Poisson, Beta, ContinuousBernoulli, Dirichlet),
    *(Cauchy, Exponential, Gamma, Laplace, LogNormal, MultivariateNormal, Normal, Uniform),
):
    KL_FORMULAS[_kind, _kind] = lambda p, q: p.kl_divergence(q)
KL_FORMULAS[ExponentialFamily, ExponentialFamily] = bregman_divergence


def register_kl(
    cls_p: type[Distribution], cls_q: type[Distribution]
) -> Callable[[_Formula], _Formula]:
    """A decorator that makes a function of ``p`` and ``q`` the divergence of these classes."""
    if not (issubclass(cls_p, Distribution) and issubclass(cls_q, Distribution)):
        raise TypeError("register_kl: both classes must derive from Distribution")

    def register(formula: _Formula) -> _Formula:
        KL_FORMULAS[cls_p, cls_q] = formula
        return formula

    return register
