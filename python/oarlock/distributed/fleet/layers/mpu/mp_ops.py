"""Paddle's private names for the collectives of model parallelism."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.distributed import differentiable
from oarlock.distributed.communication._launch import ReduceOp
from oarlock.distributed.communication.group import Group


def _c_identity(
    tensor: Tensor, group: Group | None = None, skip_c_identity_dynamic: bool = False
) -> Tensor:
    return differentiable.to_private(tensor, group)


def _c_concat(tensor: Tensor, group: Group | None = None) -> Tensor:
    return differentiable.concat_to_shared(tensor, -1, group)


def _c_split(tensor: Tensor, group: Group | None = None) -> Tensor:
    return differentiable.split_to_private(tensor, -1, group)


def _mp_allreduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    use_calc_stream: bool = True,
    use_model_parallel: bool = True,
    skip_c_identity_dynamic: bool = False,
) -> Tensor:
    if op != ReduceOp.SUM:
        raise NotImplementedError(f"_mp_allreduce: only sums are implemented, got {op}")
    return differentiable.sum_to_shared(tensor, group)
