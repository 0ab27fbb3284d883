"""Adagrad, Adadelta, Adamax, RMSProp and Lamb. All take row-sparse gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._base import Group, ParametersLike
from oarlock.optimizer._native import NativeOptimizer, attributes
from oarlock.optimizer.lr import LRScheduler
from oarlock.regularizer import WeightDecayRegularizer


def _numbers(optimizer: NativeOptimizer, group: Group, *names: str) -> tuple[float, ...]:
    """These options, as the group has them, or else the optimizer."""
    own = optimizer._group_options
    return tuple([float(group.get(name, getattr(optimizer, own[name]))) for name in names])


class Adagrad(NativeOptimizer):
    """Divides the gradient by ``epsilon`` plus the root of the sum of its squares so far.

    That sum starts at ``initial_accumulator_value``.
    """

    _engine_type = _C.Adagrad
    _group_options = attributes("epsilon") | {
        "initial_accumulator_value": "initial_accumulator_value"
    }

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
        return _numbers(self, group, "epsilon", "initial_accumulator_value")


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
        return _numbers(self, group, "epsilon", "rho")


class Adamax(NativeOptimizer):
    """Adam that divides by ``largest = max(abs(gradient), beta2 * largest + epsilon)``."""

    _engine_type = _C.Adamax
    _group_options = attributes("beta1", "beta2", "epsilon")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon
        self._check_options()

    def _slots(self) -> tuple[str, ...]:
        return ("moment", "inf_norm", "beta1_pow_acc")

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return _numbers(self, group, "beta1", "beta2", "epsilon")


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
        return (*_numbers(self, group, "rho", "epsilon", "momentum"), centered)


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
        return (*_numbers(self, group, "beta1", "beta2", "epsilon"), bool(self.always_adapt))

    def _built_in_decay(self, group: Group) -> float:
        return float(group.get("lamb_weight_decay", self._lamb_weight_decay))

    def _parameter_rules(self, group: Group) -> tuple[Any, ...]:
        excludes = group.get("exclude_from_weight_decay_fn", self._exclude_from_weight_decay_fn)
        return () if excludes is None else (None, [not excludes(p) for p in group["params"]])
