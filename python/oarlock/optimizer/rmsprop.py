"""The RMSProp optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer, attributes, group_numbers
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer


class RMSProp(NativeOptimizer):
    """Divides the gradient by ``sqrt(mean_square + epsilon)``.

    ``rho`` is the share of the mean square that each step keeps, and ``centered`` puts the variance
    in its place. Each step also repeats ``momentum`` times the one before.
    """

    _engine_type = _C.RMSProp
    _group_options = attributes("rho", "epsilon", "momentum", "centered")

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered
        self._check_options()

    def _slots(self) -> tuple[str, ...]:
        return ("momentum", "mean_square", "mean_grad")

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        centered = bool(group.get("centered", self._centered))
        return (*group_numbers(self, group, "rho", "epsilon", "momentum"), centered)
