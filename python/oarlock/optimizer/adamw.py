"""The AdamW optimizer."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import attributes
from oarlock.optimizer.adam import AdamBase
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike


class AdamW(AdamBase):
    """Adam whose decay bypasses the gradient: ``parameter *= 1 - learning_rate * weight_decay``.

    ``apply_decay_param_fun(name)`` says whether a parameter decays, and ``lr_ratio(parameter)``
    multiplies its learning rate. With ``lazy_mode``, a row-sparse gradient updates and decays only
    the rows that it lists.
    """

    _engine_type = _C.AdamW
    _group_options = attributes("weight_decay", *AdamBase._group_options)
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
