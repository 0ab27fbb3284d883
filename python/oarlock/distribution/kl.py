"""Formulas for the divergence between two distributions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from oarlock._C import Tensor
from oarlock.distribution.bernoulli import Bernoulli
from oarlock.distribution.categorical import Categorical
from oarlock.distribution.distribution import KL_FORMULAS, Distribution
from oarlock.distribution.distribution import kl_divergence as kl_divergence
from oarlock.distribution.normal import Normal

_Formula = TypeVar("_Formula", bound=Callable[[Any, Any], Tensor])

for _kind in (Bernoulli, Categorical, Normal):
    KL_FORMULAS[_kind, _kind] = lambda p, q: p.kl_divergence(q)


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
