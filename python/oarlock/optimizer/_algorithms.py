"""SGD, Momentum, Adam and AdamW.

With ``multi_precision``, each 16-bit parameter has a float32 master copy, in which small updates
add up. ``use_multi_tensor`` is accepted, and changes no result. All four take row-sparse gradients.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor, is_overridden
from oarlock._overridable import refuse_overrides
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._base import Group, Pair, ParametersLike, to_regularizer
from oarlock.optimizer._native import NativeOptimizer, attributes
from oarlock.optimizer.lr import LRScheduler
from oarlock.regularizer import L2Decay, WeightDecayRegularizer


def _is_plain_l2(regularizer: object) -> bool:
    return isinstance(regularizer, L2Decay) and not is_overridden(regularizer)


def _check_multi_tensor(optimizer: NativeOptimizer, use_multi_tensor: bool) -> None:
    if use_multi_tensor:
        refuse_overrides(optimizer, ("_multi_tensor_init", "_append_optimize_multi_tensor_op"))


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


class Momentum(NativeOptimizer):
    """Descent along ``velocity = momentum * velocity + rescale_grad * gradient``.

    With ``use_nesterov``, the direction is ``gradient + momentum * velocity`` instead.
    """

    _engine_type = _C.Momentum
    _group_options = attributes(
        "momentum", "use_nesterov", "rescale_grad", "regularization_method", "regularization_coeff"
    )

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
        _check_multi_tensor(self, use_multi_tensor)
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
        return ("l2_decay", decay._coeff) if _is_plain_l2(decay) else ("", 0.0)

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
        if _is_plain_l2(getattr(param, "regularizer", None)):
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


class _AdamFamily(NativeOptimizer):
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


class Adam(_AdamFamily):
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
        _check_multi_tensor(self, use_multi_tensor)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon, self._amsgrad = beta1, beta2, epsilon, amsgrad
        self._lazy_mode = lazy_mode
        self._multi_precision = multi_precision
        self._check_options()


class AdamW(_AdamFamily):
    """Adam whose decay bypasses the gradient: ``parameter *= 1 - learning_rate * weight_decay``.

    ``apply_decay_param_fun(name)`` says whether a parameter decays, and ``lr_ratio(parameter)``
    multiplies its learning rate. With ``lazy_mode``, a row-sparse gradient updates and decays only
    the rows that it lists.
    """

    _engine_type = _C.AdamW
    _group_options = attributes("weight_decay", *_AdamFamily._group_options)
    _decouples_decay = True

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: ParametersLike = None,
        weight_decay: float | Tensor = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if use_lowprecision_moment:
            raise NotImplementedError("AdamW: use_lowprecision_moment=True is not supported")
        if not isinstance(weight_decay, numbers.Real | Tensor):
            raise TypeError(
                f"AdamW: weight_decay must be a number or a tensor: {quote(weight_decay)}"
            )
        self._weight_decay = weight_decay
        self._beta1, self._beta2, self._epsilon, self._amsgrad = beta1, beta2, epsilon, amsgrad
        self._lazy_mode = lazy_mode
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._lr_ratio = lr_ratio
        self._apply_decay_param_fun = apply_decay_param_fun
        self._multi_precision = multi_precision
        self._check_options()

    def _inherit_options(self, group: Group) -> None:
        for key, name in self._group_options.items():
            group.setdefault(key, getattr(self, name))

    def _built_in_decay(self, group: Group) -> float:
        return float(group.get("weight_decay", self._weight_decay))

    def _parameter_rules(self, group: Group) -> tuple[Any, ...]:
        parameters = group["params"]
        ratio, decays = self._lr_ratio, self._apply_decay_param_fun
        return (
            None if ratio is None else [float(ratio(p)) for p in parameters],
            None if decays is None else [bool(decays(p.name)) for p in parameters],
        )
