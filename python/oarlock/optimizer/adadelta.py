"""The Adadelta optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer, attributes, group_numbers
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer


class Adadelta(NativeOptimizer):
    """Scales the gradient by the running RMS of the updates, over that of the gradients.

    ``rho`` is the share of both mean squares that each step keeps, and ``epsilon`` is added to
    both. The result is still multiplied by ``learning_rate``.
    """

    _engine_type = _C.Adadelta
    _group_options = attributes("epsilon", "rho")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho
        self._check_options()

    def _slots(self) -> tuple[str, ...]:
        return ("_avg_squared_grad", "_avg_squared_update")

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return group_numbers(self, group, "epsilon", "rho")
