"""The distribution of a function of a random variable."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.distribution._arguments import sum_rightmost
from oarlock.distribution.distribution import Distribution

if TYPE_CHECKING:
    from oarlock.distribution.transform import Transform


class TransformedDistribution(Distribution):
    """That of draws from ``base``, passed through each of ``transforms`` in turn."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(f"TransformedDistribution: base is no Distribution: {quote(base)}")
        self._base, self._transforms = base, checked_transforms(type(self).__name__, transforms)
        shape, rank = (*base.batch_shape, *base.event_shape), len(base.event_shape)
        for transform in self._transforms:
            if (taken := transform._domain.event_rank) > len(shape):
                raise ValueError(
                    f"TransformedDistribution: {type(transform).__name__} takes events of {taken} "
                    f"axes, but gets the shape {shape}"
                )
            shape = tuple(transform.forward_shape(shape))
            rank = max(rank - taken, 0) + transform._codomain.event_rank
        super().__init__(shape[: len(shape) - rank], shape[len(shape) - rank :])

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._transformed(self._base.sample(shape))

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._transformed(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        rank, terms = len(self.event_shape), []
        for transform in reversed(self._transforms):
            if not transform._is_injective():
                raise NotImplementedError(f"log_prob: {type(transform).__name__} is not injective")
            value = transform.inverse(value)
            rank += transform._domain.event_rank - transform._codomain.event_rank
            terms.append(log_det_of_events(transform, value, rank))
        density = sum_rightmost(self._base.log_prob(value), rank - len(self._base.event_shape))
        return functools.reduce(Tensor.__sub__, terms, density)

    def _transformed(self, x: Tensor) -> Tensor:
        for transform in self._transforms:
            x = transform.forward(x)
        return x


def checked_transforms(caller: str, transforms: Any) -> tuple[Transform, ...]:
    # A transform makes distributions of this module, so its class cannot be imported here.
    if not isinstance(transforms, Sequence) or not all(hasattr(x, "_domain") for x in transforms):
        raise TypeError(f"{caller}: expected a list of transforms, got {quote(transforms)}")
    return tuple(transforms)


def log_det_of_events(transform: Transform, x: Tensor, rank: int) -> Tensor:
    """The transform's log-determinant, for events of the last ``rank`` axes of x."""
    log_det, own_rank = transform.forward_log_det_jacobian(x), transform._domain.event_rank
    if rank > own_rank:  # One that is the same for all elements counts once for each.
        log_det = log_det + _C.zeros(x.shape[: x.ndim - own_rank], log_det.dtype)
    return sum_rightmost(log_det, rank - own_rank)
