"""Distributions over categories and counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import oarlock
from oarlock._arguments import quote
from oarlock._C import Tensor, log_sigmoid, log_softmax, softmax
from oarlock._overridable import refuse_overrides
from oarlock.distribution._arguments import like, parameter
from oarlock.distribution._base import Distribution


def _per_category(caller: str, value: Any) -> Tensor:
    tensor = parameter(caller, value)
    if tensor.ndim == 0 or tensor.shape[-1] == 0:
        raise ValueError(f"{caller}: needs a last axis of categories, got the shape {tensor.shape}")
    return tensor


def _draw(weights: Tensor, count: int) -> Tensor:
    """``count`` categories for each row of weights, as [count, rows]."""
    rows = weights.reshape([math.prod(weights.shape[:-1]), weights.shape[-1]])
    if count == 0:
        return oarlock.zeros([0, len(rows)], "int64")
    return oarlock.multinomial(rows, count, replacement=True).t()


def _x_log_y(x: Tensor, y: Tensor) -> Tensor:
    """Zero where x is, whatever y is."""
    return x * oarlock.where(x == 0, oarlock.ones_like(y), y).log()


class Categorical(Distribution):
    """A choice among the positions of the last axis of ``logits``.

    As in Paddle, the methods read ``logits`` in two ways. ``sample``, ``entropy`` and
    ``kl_divergence`` take their softmax. ``probs`` and ``log_prob`` divide them by their sum.
    """

    def __init__(self, logits: Any, name: str | None = None) -> None:
        refuse_overrides(self, ("_validate_args", "_logits_to_probs"))
        self.logits = _per_category("Categorical", logits)
        self.name = name or "Categorical"
        self.dtype = self.logits.dtype
        super().__init__(self.logits.shape[:-1])

    def _current_batch_shape(self) -> tuple[int, ...]:
        return tuple(self.logits.shape[:-1])

    def sample(self, shape: Sequence[int] | int = ()) -> Tensor:
        sizes = [shape] if isinstance(shape, int) else list(shape)
        full = self._extend_shape(sizes)
        with oarlock.no_grad():
            return _draw(softmax(self.logits), math.prod(full[: len(sizes)])).reshape(full)

    def entropy(self) -> Tensor:
        return -self._expectation(log_softmax(self.logits)).sum(-1)

    def probs(self, value: Tensor) -> Tensor:
        """Of the categories in ``value``: a vector that all rows share, or one for each row."""
        if not isinstance(value, Tensor) or not oarlock.is_integer(value):
            raise ValueError("Categorical: categories must be given as a tensor of integers")
        shares = self.logits / self.logits.sum(-1, keepdim=True)
        if shares.ndim == 1:
            return shares[value.reshape([-1]).astype("int64")].reshape(value.shape)
        if value.ndim == 1:
            return shares[..., value.astype("int64")]
        if value.ndim != shares.ndim:
            raise ValueError(
                f"Categorical: for logits of the shape {shares.shape}, the categories need 1 or "
                f"{shares.ndim} axes, but have the shape {value.shape}"
            )
        return oarlock.take_along_axis(shares, value, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.probs(value).log()

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Categorical):
            return super().kl_divergence(other)
        own, others = (self._expectation(log_softmax(x.logits)) for x in (self, other))
        return (own - others).sum(-1, keepdim=True)

    def _expectation(self, logarithms: Tensor) -> Tensor:
        """The terms of the mean. A category that a logit of -inf rules out adds nothing."""
        shares = softmax(self.logits)
        return shares * oarlock.where(shares == 0, oarlock.zeros_like(logarithms), logarithms)


class Multinomial(Distribution):
    """How often each category comes up in ``total_count`` draws, in proportion to ``probs``."""

    def __init__(self, total_count: int, probs: Tensor) -> None:
        if not isinstance(total_count, int) or total_count < 1:
            raise ValueError(
                f"Multinomial: total_count={quote(total_count)} is no positive integer"
            )
        refuse_overrides(self, ("_probs_to_logits", "_binomial_logpmf"))
        weights = _per_category("Multinomial", probs)
        self.total_count = total_count
        self.probs = weights / weights.sum(-1, keepdim=True)
        super().__init__(weights.shape[:-1], weights.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        full = self._extend_shape(shape)
        cells = math.prod(full)
        if cells == 0:
            return oarlock.zeros(full, self.probs.dtype)
        count = math.prod(full[: len(full) - self.probs.ndim])
        drawn = _draw(self.probs, self.total_count * count).reshape([self.total_count, -1])
        # Each event counts into its own stretch of one histogram.
        positions = drawn + oarlock.arange(0, cells, full[-1], "int64")
        counts = oarlock.bincount(positions.flatten(), minlength=cells)
        return counts.reshape(full).astype(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        # The log-factorials are large and nearly cancel, so they need double precision.
        probs = self.probs.astype("float64")
        counts = like(value, probs)
        orderings = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        return (orderings + _x_log_y(counts, probs).sum(-1)).astype(self.probs.dtype)

    def entropy(self) -> Tensor:
        n, p = self.total_count, self.probs.astype("float64")
        k = oarlock.arange(0, n + 1, 1, "float64").reshape([-1] + [1] * p.ndim)
        log_factorial = (k + 1).lgamma()
        log_p, log_rest = p.clip(1e-300).log(), (1 - p).clip(1e-300).log()
        # Each count alone is binomial, which gives the mean of its log-factorial.
        choices = math.lgamma(n + 1) - log_factorial - (n - k + 1).lgamma()
        mass = (choices + k * log_p + (n - k) * log_rest).exp()
        terms = (mass * log_factorial).sum(0) - n * p * log_p
        return (terms.sum(-1) - math.lgamma(n + 1)).astype(self.probs.dtype)


class Bernoulli(Distribution):
    """One with the probability ``probs``, which is kept a rounding error inside (0, 1)."""

    def __init__(self, probs: Any, name: str | None = None) -> None:
        refuse_overrides(
            self, ("_validate_args", "_probs_to_logits", "_check_values_dtype_in_probs")
        )
        given = parameter("Bernoulli", probs)
        margin = {oarlock.float64: 2**-52, oarlock.float32: 2**-23, oarlock.float16: 2**-10}.get(
            given.dtype, 2**-7
        )
        self.probs = given.clip(margin, 1 - margin)
        self.logits = self.probs.log() - oarlock.log1p(-self.probs)
        self.name = name or "Bernoulli"
        self.dtype = given.dtype
        super().__init__(given.shape)

    def _current_batch_shape(self) -> tuple[int, ...]:
        return tuple(self.probs.shape)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return (oarlock.rand(self._extend_shape(shape), self.dtype) < self.probs).astype(self.dtype)

    def rsample(self, shape: Sequence[int] = (), temperature: float = 1.0) -> Tensor:
        """The logits of relaxed draws: their sigmoid nears 0 or 1 as ``temperature`` falls."""
        noise = oarlock.logit(oarlock.rand(self._extend_shape(shape), "float64"), 1e-16)
        return (self.logits + noise.astype(self.dtype)) / temperature

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most ``value``."""
        value = like(value, self.probs)
        return like(value >= 0, value) - like((value >= 0) & (value < 1), value) * self.probs

    def log_prob(self, value: Tensor) -> Tensor:
        return _log_mass(self.logits, like(value, self.probs))

    def entropy(self) -> Tensor:
        return -_log_mass(self.logits, self.probs)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, Bernoulli):
            return super().kl_divergence(other)
        probs = self.logits.sigmoid()
        return _log_mass(self.logits, probs) - _log_mass(other.logits, like(probs, other.logits))


def _log_mass(logits: Tensor, value: Tensor) -> Tensor:
    return value * log_sigmoid(logits) + (1 - value) * log_sigmoid(-logits)
