"""What all distributions share."""

from __future__ import annotations

from collections.abc import Sequence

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
        from oarlock.distribution._kl import kl_divergence  # That module imports this one.

        return kl_divergence(self, other)

    def _current_batch_shape(self) -> tuple[int, ...]:
        """A subclass may derive it from parameters that a program can replace."""
        return self._batch_shape

    def _extend_shape(self, sample_shape: Sequence[int]) -> tuple[int, ...]:
        sizes = to_sizes(f"{type(self).__name__}.sample", sample_shape)
        return (*sizes, *self._current_batch_shape(), *self._event_shape)

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {what}")


class Independent(Distribution):
    """``base``, with the last ``reinterpreted_batch_rank`` axes of its batch as one event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(f"Independent: base must be a Distribution, got {type(base).__name__}")
        batch, rank = base.batch_shape, reinterpreted_batch_rank
        if not 0 < rank <= len(batch):
            raise ValueError(f"Independent: cannot take {rank} axes of the batch shape {batch}")
        super().__init__(batch[:-rank], (*batch[-rank:], *base.event_shape))
        self._base = base
        self._reinterpreted_batch_rank = rank

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._sum_rightmost(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Tensor:
        return self._sum_rightmost(self._base.entropy(), self._reinterpreted_batch_rank)

    def _sum_rightmost(self, value: Tensor, n: int) -> Tensor:
        return value.sum(list(range(-n, 0))) if n > 0 else value
