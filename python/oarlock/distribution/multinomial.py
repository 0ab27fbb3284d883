"""The multinomial distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._overrides import refuse_overrides
from oarlock.distribution._arguments import like
from oarlock.distribution._categories import counts_up_to, draw, per_category, x_log_y
from oarlock.distribution.distribution import Distribution


class Multinomial(Distribution):
    """How often each category comes up in ``total_count`` draws, in proportion to ``probs``."""

    def __init__(self, total_count: int, probs: Tensor) -> None:
        if not isinstance(total_count, int) or total_count < 1:
            raise ValueError(
                f"Multinomial: total_count={quote(total_count)} is no positive integer"
            )
        refuse_overrides(self, ("_probs_to_logits", "_binomial_logpmf"))
        weights = per_category("Multinomial", probs)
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
            return _C.zeros(full, self.probs.dtype)
        count = math.prod(full[: len(full) - self.probs.ndim])
        drawn = draw(self.probs, self.total_count * count).reshape([self.total_count, -1])
        # Each event counts into its own stretch of one histogram.
        positions = drawn + _C.arange(0, cells, full[-1], "int64")
        counts = _C.bincount(positions.flatten(), minlength=cells)
        return counts.reshape(full).astype(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        # The log-factorials are large and nearly cancel, so they need double precision.
        probs = self.probs.astype("float64")
        counts = like(value, probs)
        orderings = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        return (orderings + x_log_y(counts, probs).sum(-1)).astype(self.probs.dtype)

    def entropy(self) -> Tensor:
        n, p = self.total_count, self.probs.astype("float64")
        k = counts_up_to(n, p)
        log_factorial = (k + 1).lgamma()
        log_p, log_rest = p.clip(1e-300).log(), (1 - p).clip(1e-300).log()
        # Each count alone is binomial, which gives the mean of its log-factorial.
        choices = math.lgamma(n + 1) - log_factorial - (n - k + 1).lgamma()
        mass = (choices + k * log_p + (n - k) * log_rest).exp()
        terms = (mass * log_factorial).sum(0) - n * p * log_p
        return (terms.sum(-1) - math.lgamma(n + 1)).astype(self.probs.dtype)
