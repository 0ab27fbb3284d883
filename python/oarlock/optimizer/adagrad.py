"""The Adagrad optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._overrides import derived
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer, attributes, group_numbers
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer


class Adagrad(NativeOptimizer):
    """Divides the gradient by ``epsilon`` plus the root of the sum of its squares so far.

    That sum starts at ``initial_accumulator_value``.
    """

    _engine_type = _C.Adagrad
    _group_options = attributes("epsilon") | {
        "initial_accumulator_value": "initial_accumulator_value"
    }
    # Pickles of 0.1.0 hold the private name.
    initial_accumulator_value: Any = derived(lambda self: self._initial_accumulator_value)

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        epsilon: float = 1e-6,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self.initial_accumulator_value = epsilon, initial_accumulator_value
        self._check_options()

    def _slots(self) -> tuple[str, ...]:
        return ("moment",)

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return group_numbers(self, group, "epsilon", "initial_accumulator_value")
