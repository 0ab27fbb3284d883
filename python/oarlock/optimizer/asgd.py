"""The ASGD optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer


class ASGD(NativeOptimizer):
    """Steps along the mean of the last ``batch_num`` gradients, all of which it keeps."""

    _engine_type = _C.ASGD

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        batch_num: int = 1,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        if not isinstance(batch_num, int) or not 0 < batch_num < 2**23:
            raise ValueError(f"ASGD: batch_num must be from 1 to 2^23 - 1, got {quote(batch_num)}")
        self._n, self._multi_precision = batch_num, multi_precision
        self._check_options()

    def _slots(self) -> tuple[str, ...]:
        return ("d", "y", "m")

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        for key in [key for key in state if key.endswith(f"_{self._slot_name('m')}_0")]:
            state[key] = state[key].astype("int64")  # As Paddle counts the steps.
            state[key].name = key
        return state

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        return (self._n,)
