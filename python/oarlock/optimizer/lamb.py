"""The Lamb optimizer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer, attributes, group_numbers
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike


class Lamb(NativeOptimizer):
    """AdamW whose step is scaled to ``learning_rate`` times the norm of the parameter.

    A parameter for which ``exclude_from_weight_decay_fn(parameter)`` is true does not decay. The
    step of one that does not decay is scaled only with ``always_adapt``.
    """

    _engine_type = _C.Lamb
    _group_options = attributes(
        "beta1", "beta2", "epsilon", "lamb_weight_decay", "exclude_from_weight_decay_fn"
    )
    _decouples_decay = True

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-6,
        parameters: ParametersLike = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._lamb_weight_decay = lamb_weight_decay
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn
        self._multi_precision = multi_precision
        self.always_adapt = always_adapt
        self._check_options()

    def _slots(self) -> tuple[str, ...]:
        return ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return (*group_numbers(self, group, "beta1", "beta2", "epsilon"), bool(self.always_adapt))

    def _built_in_decay(self, group: Group) -> float:
        return float(group.get("lamb_weight_decay", self._lamb_weight_decay))

    def _parameter_rules(self, group: Group) -> tuple[Any, ...]:
        excludes = group.get("exclude_from_weight_decay_fn", self._exclude_from_weight_decay_fn)
        return () if excludes is None else (None, [not excludes(p) for p in group["params"]])
