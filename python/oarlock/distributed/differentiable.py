"""Collectives that return a new tensor, and are differentiable to any order.

The first four differentiate the sum of all ranks' losses. The others are for ranks that compute
one loss together, and each hold all of it. A tensor is then *shared*, the same on every rank, or
*private*.
"""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distributed.communication.group import Group, group_or_all

__all__ = [
    "concat_over_ranks",
    "concat_to_shared",
    "exchange_parts",
    "split_to_private",
    "sum_and_split",
    "sum_over_ranks",
    "sum_to_shared",
    "to_private",
]


def sum_over_ranks(x: Tensor, group: Group | None = None) -> Tensor:
    """The sum of all ranks' ``x``."""
    return _C.sum_over_ranks(x, group_or_all(group)._native)


def concat_over_ranks(x: Tensor, axis: int = 0, group: Group | None = None) -> Tensor:
    """All ranks' ``x``, joined along ``axis``."""
    return _C.concat_over_ranks(x, axis, group_or_all(group)._native)


def sum_and_split(x: Tensor, axis: int = 0, group: Group | None = None) -> Tensor:
    """This rank's part, along ``axis``, of the sum of all ranks' ``x``."""
    return _C.sum_and_split(x, axis, group_or_all(group)._native)


def exchange_parts(x: Tensor, axis: int = 0, group: Group | None = None) -> Tensor:
    """Along ``axis``, part j of the i-th rank becomes part i of the j-th."""
    return _C.exchange_parts(x, axis, group_or_all(group)._native)


def to_private(x: Tensor, group: Group | None = None) -> Tensor:
    """A shared ``x`` for private use: its gradient is summed over the ranks."""
    return _C.to_private(x, group_or_all(group)._native)


def sum_to_shared(x: Tensor, group: Group | None = None) -> Tensor:
    """The sum of all ranks' private ``x``."""
    return _C.sum_to_shared(x, group_or_all(group)._native)


def split_to_private(x: Tensor, axis: int = -1, group: Group | None = None) -> Tensor:
    """This rank's part of a shared ``x``."""
    return _C.split_to_private(x, axis, group_or_all(group)._native)


def concat_to_shared(x: Tensor, axis: int = -1, group: Group | None = None) -> Tensor:
    """All ranks' private ``x``, joined along ``axis``."""
    return _C.concat_to_shared(x, axis, group_or_all(group)._native)
