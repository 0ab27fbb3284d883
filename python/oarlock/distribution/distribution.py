"""What all distributions share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock._arguments import to_sizes
from oarlock._C import Tensor


class Distribution:
    """A batch of distributions, each over tensors of ``event_shape``."""

    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self._batch_shape = tuple(batch_shape)
        self._event_shape = tuple(event_shape)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._current_batch_shape()

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """Draws, shaped as ``shape``, then the batch, then the event."""
        raise self._lacks("sample")

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """Draws that are differentiable functions of the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        """In nats."""
        raise self._lacks("entropy")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or mass at ``value``."""
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """The density or mass at ``value``."""
        return self.log_prob(value).exp()

    def kl_divergence(self, other: Distribution) -> Tensor:
        """KL(self || other), in nats."""
        return kl_divergence(self, other)

    def _current_batch_shape(self) -> tuple[int, ...]:
        """A subclass may derive it from parameters that a program can replace."""
        return self._batch_shape

    def _extend_shape(self, sample_shape: Sequence[int]) -> tuple[int, ...]:
        sizes = to_sizes(f"{type(self).__name__}.sample", sample_shape)
        return (*sizes, *self._current_batch_shape(), *self._event_shape)

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {what}")


KL_FORMULAS: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q) in nats, by the formula for the nearest class of ``p``, and then of ``q``."""
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if (first, second) in KL_FORMULAS:
                return KL_FORMULAS[first, second](p, q)
    raise NotImplementedError(
        f"kl_divergence: there is no formula for {type(p).__name__} and {type(q).__name__}; "
        "register_kl adds one"
    )
