"""The RAdam optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import attributes, group_numbers
from oarlock.optimizer._spread_state import SpreadStateOptimizer
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer


class RAdam(SpreadStateOptimizer):
    """Adam that shortens its steps while the mean square rests on few gradients.

    In the first five steps it does not divide by that at all.
    """

    _engine_type = _C.RAdam
    _group_options = attributes("beta1", "beta2", "epsilon")
    _single_slots = ("beta1_pow", "beta2_pow", "rho")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon
        self._check_options()

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return group_numbers(self, group, *self._group_options)
