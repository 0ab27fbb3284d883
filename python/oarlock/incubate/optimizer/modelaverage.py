"""A running average of parameters, for evaluation."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from oarlock._C import Tensor
from oarlock._dtypes import float32, float64
from oarlock.autograd import no_grad
from oarlock.optimizer.optimizer import Optimizer, ParametersLike

_SUMS = ("sum_1", "sum_2", "sum_3")  # The open window in two parts, and the last closed one.
_COUNTS = ("num_accumulates", "old_num_accumulates", "num_updates")
_STEPS_IN_FIRST_SUM = 16384  # A longer sum would swallow its terms.


def _refuse_executor(executor: object) -> None:
    if executor is not None:
        raise NotImplementedError("ModelAverage: an executor belongs to the static graph")


class ModelAverage(Optimizer):
    """Averages the parameters over a window of steps. Call its ``step`` after the optimizer's.

    A window closes when it holds the share ``average_window_rate`` of all steps so far, but not
    before ``min_average_window`` steps, and at the latest at ``max_average_window``. The average
    covers the open window and the last closed one.
    """

    def __init__(
        self,
        average_window_rate: float,
        parameters: ParametersLike = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        if min_average_window > max_average_window:
            raise ValueError(
                f"ModelAverage: min_average_window={min_average_window} exceeds "
                f"max_average_window={max_average_window}"
            )
        super().__init__(0.0, parameters, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self._swapped: list[Tensor] = []

    def step(self) -> None:
        """Adds each parameter that has a gradient to its average."""
        self._step_in_python(None, None)

    def _state_of(self, parameter: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        wide = float64 if parameter.dtype == float64 else float32
        sums = [self._add_accumulator(slot, parameter, wide) for slot in _SUMS]
        self._add_accumulator("restore", parameter)
        return sums, [
            self._add_accumulator(slot, parameter, "int64", 0, [1], device="cpu")
            for slot in _COUNTS
        ]

    def _append_optimize_op(self, block: object, param_and_grad: Any) -> None:
        parameter = (
            param_and_grad["params"] if isinstance(param_and_grad, dict) else param_and_grad
        )[0]
        (recent, earlier, closed), (in_open, in_closed, in_all) = self._state_of(parameter)
        recent.add_(parameter.astype(recent.dtype))
        length, steps = int(in_open.add_(1)), int(in_all.add_(1))
        if steps % _STEPS_IN_FIRST_SUM == 0:
            earlier.add_(recent)
            recent.zero_()
        wanted = min(self.max_average_window, int(steps * self.average_window))
        if length >= max(self.min_average_window, wanted):
            closed.copy_(recent + earlier)
            in_closed.copy_(in_open)
            for emptied in (recent, earlier, in_open):
                emptied.zero_()

    @contextlib.contextmanager
    def apply(self, executor: None = None, need_restore: bool = True) -> Iterator[None]:
        """Inside, the parameters hold their averages. They keep them unless ``need_restore``."""
        _refuse_executor(executor)
        self._swapped = []
        with no_grad():
            for parameter in (p for p in self._parameters_in_order() if not p.stop_gradient):
                (recent, earlier, closed), (in_open, in_closed, _) = self._state_of(parameter)
                if count := int(in_open + in_closed):
                    self._get_accumulator("restore", parameter).copy_(parameter)
                    self._swapped.append(parameter)
                    parameter.copy_((recent + earlier + closed) / count)
        try:
            yield
        finally:
            if need_restore:
                self.restore()

    @no_grad()
    def restore(self, executor: None = None) -> None:
        """Gives the parameters the values that they had before ``apply``."""
        _refuse_executor(executor)
        while self._swapped:
            parameter = self._swapped.pop()
            parameter.copy_(self._get_accumulator("restore", parameter))
