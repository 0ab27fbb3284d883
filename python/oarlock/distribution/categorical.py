"""The categorical distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor, log_softmax, softmax
from oarlock._overrides import refuse_overrides
from oarlock.autograd import no_grad
from oarlock.distribution._categories import draw, per_category
from oarlock.distribution.distribution import Distribution
from oarlock.tensor.attribute import is_integer
from oarlock.tensor.search import where


class Categorical(Distribution):
    """A choice among the positions of the last axis of ``logits``.

    As in Paddle, the methods read ``logits`` in two ways. ``sample``, ``entropy`` and
    ``kl_divergence`` take their softmax. ``probs`` and ``log_prob`` divide them by their sum.
    """

    def __init__(self, logits: Any, name: str | None = None) -> None:
        refuse_overrides(self, ("_validate_args", "_logits_to_probs"))
        self.logits = per_category("Categorical", logits)
        self.name = name or "Categorical"
        self.dtype = self.logits.dtype
        super().__init__(self.logits.shape[:-1])

    def _current_batch_shape(self) -> tuple[int, ...]:
        return tuple(self.logits.shape[:-1])

    def sample(self, shape: Sequence[int] | int = ()) -> Tensor:
        sizes = [shape] if isinstance(shape, int) else list(shape)
        full = self._extend_shape(sizes)
        with no_grad():
            return draw(softmax(self.logits), math.prod(full[: len(sizes)])).reshape(full)

    def entropy(self) -> Tensor:
        return -self._expectation(log_softmax(self.logits)).sum(-1)

    def probs(self, value: Tensor) -> Tensor:
        """Of the categories in ``value``: a vector that all rows share, or one for each row."""
        if not isinstance(value, Tensor) or not is_integer(value):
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
        return _C.take_along_axis(shares, value, -1)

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
        return shares * where(shares == 0, _C.zeros_like(logarithms), logarithms)
