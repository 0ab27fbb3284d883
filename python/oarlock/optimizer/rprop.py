"""The Rprop optimizer."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._native import NativeOptimizer
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.optimizer import Group, ParametersLike


class Rprop(NativeOptimizer):
    """Moves each element against the sign of its gradient, by a step of its own.

    The step is multiplied by ``etas[1]`` while the sign holds, and by ``etas[0]`` when it changes,
    within ``learning_rate_range``. ``learning_rate`` is only its first size, so schedules, and the
    rates of groups and parameters, play no part.
    """

    _engine_type = _C.Rprop

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_range: tuple[float, float] = (1e-5, 50),
        parameters: ParametersLike = None,
        etas: tuple[float, float] = (0.5, 1.2),
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if isinstance(learning_rate, LRScheduler):
            raise TypeError("Rprop: learning_rate is the size of the first step, and no schedule")
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._initial_learning_rate = learning_rate
        self._learning_rate_range, self._etas = learning_rate_range, etas
        self._multi_precision = multi_precision
        self._check_options()

    def _slots(self) -> tuple[str, ...]:
        return ("prevs", "learning_rates")

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        (smallest, largest), (shrink, grow) = self._learning_rate_range, self._etas
        return tuple(map(float, (self._initial_learning_rate, smallest, largest, shrink, grow)))
