"""The SGD optimizer."""

from __future__ import annotations

from oarlock import _C
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import ParametersLike
from oarlock.regularizer import WeightDecayRegularizer


class SGD(NativeOptimizer):
    """Gradient descent: ``parameter -= learning_rate * gradient``."""

    _engine_type = _C.SGD

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision
        self._check_options()
