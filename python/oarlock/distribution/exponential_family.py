"""Distributions whose entropy and divergence follow from their normalizer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import sum_rightmost
from oarlock.distribution.distribution import Distribution


class ExponentialFamily(Distribution):
    """Those of the density ``exp(natural . statistic(x) - log_normalizer(natural) + carrier(x))``.

    A subclass that defines ``_natural_parameters``, ``_log_normalizer`` and
    ``_mean_carrier_measure`` gets its entropy, and its divergence from another of its class.
    """

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        raise self._lacks("_natural_parameters")

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise self._lacks("_mean_carrier_measure")

    def _log_normalizer(self, *natural: Any) -> Tensor:
        raise self._lacks("_log_normalizer")

    def entropy(self) -> Tensor:
        return self._tangent_at([0] * len(self._natural_parameters)) - self._mean_carrier_measure

    def _tangent_at(self, point: Sequence[Any]) -> Tensor:
        """The plane that touches the log-normalizer at this distribution, at other parameters."""
        natural = list(self._natural_parameters)
        if any(x.ndim < len(self.batch_shape) or x.shape != natural[0].shape for x in natural):
            natural = [x.expand(self._extend_shape(())) for x in natural]
        (height,), slopes = _C.vjp(lambda xs: [self._log_normalizer(*xs)], natural, [])
        for own, other, slope in zip(natural, point, slopes, strict=True):
            height = height + sum_rightmost((other - own) * slope, own.ndim - len(self.batch_shape))
        return height


def bregman_divergence(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError(
            f"kl_divergence: {type(p).__name__} and {type(q).__name__} are of different families"
        )
    return q._log_normalizer(*q._natural_parameters) - p._tangent_at(q._natural_parameters)
