"""The Momentum optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer, attributes, check_multi_tensor, is_plain_l2
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, Pair, ParametersLike, to_regularizer
from oarlock.regularizer import WeightDecayRegularizer


class Momentum(NativeOptimizer):
    """Descent along ``velocity = momentum * velocity + rescale_grad * gradient``.

    With ``use_nesterov``, the direction is ``gradient + momentum * velocity`` instead.
    """

    _engine_type = _C.Momentum
    _group_options = attributes(
        "momentum", "use_nesterov", "rescale_grad", "regularization_method", "regularization_coeff"
    )
    _regularization_method, _regularization_coeff = "", 0.0  # Pickles of 0.1.0 lack these.

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        momentum: float = 0.9,
        parameters: ParametersLike = None,
        use_nesterov: bool = False,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        check_multi_tensor(self, use_multi_tensor)
        # As in Paddle, L2 decay is part of the update, where rescale_grad does not touch it.
        decay = self._update_regularization(weight_decay)
        self._regularization_method, self._regularization_coeff = decay
        super().__init__(
            learning_rate, parameters, None if decay[0] else weight_decay, grad_clip, name
        )
        self._momentum = momentum
        self._use_nesterov = use_nesterov
        self._multi_precision = multi_precision
        self._rescale_grad = rescale_grad
        self._check_options()

    def _update_regularization(self, weight_decay: Any) -> tuple[str, float]:
        decay = to_regularizer(weight_decay)
        return ("l2_decay", decay._coeff) if is_plain_l2(decay) else ("", 0.0)

    def _inherit_options(self, group: Group) -> None:
        decay = self._regularization_method, self._regularization_coeff
        if group.get("weight_decay") is not None and self.regularization is None:
            decay = self._update_regularization(group["weight_decay"])
            if decay[0]:
                group["weight_decay"] = None
        group.setdefault("regularization_method", decay[0])
        group.setdefault("regularization_coeff", decay[1])
        super()._inherit_options(group)

    def _built_in_decay(self, group: Group) -> float:
        if group.get("regularization_method", self._regularization_method) != "l2_decay":
            return 0.0
        return float(group.get("regularization_coeff", self._regularization_coeff))

    def _create_regularization_of_grad(
        self, param: Tensor, grad: Tensor, regularization: Any = None
    ) -> Tensor:
        if is_plain_l2(getattr(param, "regularizer", None)):
            return grad
        return super()._create_regularization_of_grad(param, grad, regularization)

    def _rate_and_decay(self, param_and_grad: Pair) -> tuple[float, float]:
        rate, decay = super()._rate_and_decay(param_and_grad)
        own = getattr(param_and_grad[0], "regularizer", None)
        return rate, decay if own is None else self._update_regularization(own)[1]

    def _slots(self) -> tuple[str, ...]:
        return ("velocity",)

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return (
            float(group.get("momentum", self._momentum)),
            bool(group.get("use_nesterov", self._use_nesterov)),
            float(group.get("rescale_grad", self._rescale_grad)),
        )
