"""Finds the formula for the divergence between two distributions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from oarlock._C import Tensor
from oarlock.distribution._base import Distribution
from oarlock.distribution._continuous import Normal
from oarlock.distribution._discrete import Bernoulli, Categorical

_Formula = TypeVar("_Formula", bound=Callable[[Any, Any], Tensor])

_formulas: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {
    (kind, kind): lambda p, q: p.kl_divergence(q) for kind in (Bernoulli, Categorical, Normal)
}


def register_kl(
    cls_p: type[Distribution], cls_q: type[Distribution]
) -> Callable[[_Formula], _Formula]:
    """A decorator that makes a function of ``p`` and ``q`` the divergence of these classes."""
    if not (issubclass(cls_p, Distribution) and issubclass(cls_q, Distribution)):
        raise TypeError("register_kl: both classes must derive from Distribution")

    def register(formula: _Formula) -> _Formula:
        _formulas[cls_p, cls_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q) in nats, by the formula for the nearest class of ``p``, and then of ``q``."""
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if (first, second) in _formulas:
                return _formulas[first, second](p, q)
    raise NotImplementedError(
        f"kl_divergence: there is no formula for {type(p).__name__} and {type(q).__name__}; "
        "register_kl adds one"
    )
