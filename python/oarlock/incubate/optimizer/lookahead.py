"""The Lookahead optimizer (Zhang et al., 2019)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from oarlock._arguments import quote
from oarlock._C import Tensor, note_effect
from oarlock.autograd import no_grad
from oarlock.optimizer._accumulators import MASTERS_KEY
from oarlock.optimizer.optimizer import Optimizer, Pair
from oarlock.tensor.creation import to_tensor

_STEPS_KEY = "lookahead_step"


class LookAhead(Optimizer):
    """Lets ``inner_optimizer`` take ``k`` steps, and then keeps the share ``alpha`` of that way.

    As in Paddle, the first way starts after the first step, and ``state_dict`` holds only the
    current way: save the inner optimizer's state too.
    """

    def __init__(
        self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None
    ) -> None:
        if not isinstance(inner_optimizer, Optimizer):
            raise AssertionError(f"LookAhead: expected an optimizer, got {quote(inner_optimizer)}")
        if not 0 <= alpha <= 1:
            raise AssertionError(f"LookAhead: alpha must be in [0, 1], got {alpha}")
        if not isinstance(k, int) or k <= 0:
            raise AssertionError(f"LookAhead: k must be a positive integer, got {quote(k)}")
        super().__init__(alpha, inner_optimizer._parameters_in_order(), name=name)
        self.inner_optimizer, self.alpha, self.k = inner_optimizer, alpha, k
        self._steps = 0

    def step(self) -> None:
        """Takes a step of the inner optimizer."""
        self.inner_optimizer.step()
        self._after_step(p for p in self._parameters_in_order() if p.grad is not None)

    def minimize(
        self,
        loss: Tensor,
        startup_program: None = None,
        parameters: Iterable[Tensor | str] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Any], list[Pair]]:
        result = self.inner_optimizer.minimize(loss, startup_program, parameters, no_grad_set)
        self._after_step(parameter for parameter, _ in result[1])
        return result

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {_STEPS_KEY: to_tensor([self._steps])}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().set_state_dict({key: x for key, x in state_dict.items() if key != _STEPS_KEY})
        self._steps = int(to_tensor(state_dict.get(_STEPS_KEY, 0)))  # Paddle saves no count.

    def _set_auxiliary_var(self, key: str, val: Any) -> None:
        super()._set_auxiliary_var(key, val)
        self.inner_optimizer._set_auxiliary_var(key, val)

    @no_grad()
    def _after_step(self, parameters: Iterable[Tensor]) -> None:
        note_effect("it stepped an optimizer in Python")
        self._steps += 1
        ends_way = self._steps % self.k == 0
        inner = self.inner_optimizer
        masters = inner.state_dict().get(MASTERS_KEY, {}) if inner._multi_precision else {}
        for parameter in (p for p in parameters if not p.stop_gradient):
            fast = masters.get(parameter.name, parameter)
            slot = self._slot_name("slow")
            is_known = parameter.name in self._accumulators[slot]
            is_loaded = f"{parameter.name}_{slot}" in self._loaded
            slow = self._add_accumulator("slow", parameter, fast.dtype)
            if not (is_known or is_loaded):
                slow.copy_(fast)
            if ends_way:
                slow.copy_(slow.lerp(fast, self.alpha))
                fast.copy_(slow)
                if fast is not parameter:
                    parameter.copy_(slow)
