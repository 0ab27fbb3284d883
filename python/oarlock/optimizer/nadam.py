"""The NAdam optimizer."""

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


class NAdam(SpreadStateOptimizer):
    """Adam with Nesterov's momentum, which at step t is a rising share of ``beta1``.

    That share is ``1 - 0.96 ** (t * momentum_decay) / 2``.
    """

    _engine_type = _C.NAdam
    _group_options = attributes("beta1", "beta2", "epsilon", "momentum_decay")
    _single_slots = ("momentum_decay_pow", "beta2_pow", "mu_product")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.002,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon
        self._momentum_decay = momentum_decay
        self._check_options()

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return group_numbers(self, group, *self._group_options)
