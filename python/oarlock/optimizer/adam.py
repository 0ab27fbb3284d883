"""The Adam optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer, attributes, check_multi_tensor
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer


class AdamBase(NativeOptimizer):
    _beta1: float | Tensor
    _beta2: float | Tensor
    _epsilon: float | Tensor
    _amsgrad: bool
    _lazy_mode = False
    _group_options = attributes("beta1", "beta2", "epsilon", "lazy_mode")

    def _slots(self) -> tuple[str, ...]:
        largest = ("moment2_max",) if self._amsgrad else ()
        return ("moment1", "moment2", *largest, "beta1_pow_acc", "beta2_pow_acc")

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return (
            float(group.get("beta1", self._beta1)),
            float(group.get("beta2", self._beta2)),
            float(group.get("epsilon", self._epsilon)),
            bool(self._amsgrad),
            bool(group.get("lazy_mode", self._lazy_mode)),
        )


class Adam(AdamBase):
    """Steps along the running mean of the gradient, divided by the root of that of its square.

    ``beta1`` and ``beta2`` are the shares of the two means that each step keeps, and ``epsilon`` is
    added to the divisor. Tensors given for them are read at each step. ``amsgrad`` divides by the
    largest mean square so far.

    With ``lazy_mode``, a row-sparse gradient updates only the rows that it lists. Such a gradient
    cannot be combined with ``weight_decay``.
    """

    _engine_type = _C.Adam

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        check_multi_tensor(self, use_multi_tensor)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon, self._amsgrad = beta1, beta2, epsilon, amsgrad
        self._lazy_mode = lazy_mode
        self._multi_precision = multi_precision
        self._check_options()
