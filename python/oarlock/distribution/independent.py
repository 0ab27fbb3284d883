"""Reading axes of a batch as axes of the event."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._C import Tensor
from oarlock.distribution._arguments import sum_rightmost
from oarlock.distribution.distribution import Distribution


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
        return sum_rightmost(value, n)
