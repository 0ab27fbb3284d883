"""Averaging gradients by hand, as Paddle programs do after ``recompute`` under ``no_sync``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock._C import Tensor
from oarlock.distributed.communication._launch import ReduceOp
from oarlock.distributed.communication.stream.all_reduce import all_reduce
from oarlock.distributed.fleet.base.topology import HybridCommunicateGroup

__all__ = ["fused_allreduce_gradients"]


def fused_allreduce_gradients(
    parameter_list: Iterable[Tensor], hcg: HybridCommunicateGroup | None
) -> None:
    """Averages the gradients over all ranks, which must have them for the same parameters."""
    if not isinstance(hcg, HybridCommunicateGroup | None):  # Each is data-parallel over all.
        raise NotImplementedError("fused_allreduce_gradients: hcg must be fleet's, or None")
    gradients = [p.grad for p in parameter_list if not p.stop_gradient and p.grad is not None]
    tasks = [all_reduce(gradient, ReduceOp.AVG, sync_op=False) for gradient in gradients]
    for task in filter(None, tasks):
        task.wait()


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    """An optimizer's parameters, of all its groups."""
    entries = optimizer._parameter_list
    return [p for each in entries for p in (each["params"] if isinstance(each, dict) else [each])]
