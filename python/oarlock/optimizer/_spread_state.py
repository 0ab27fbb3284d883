"""Optimizers of whose state Paddle keeps some numbers once for each element."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.optimizer._accumulators import MASTER_SUFFIX
from oarlock.optimizer._native import NativeOptimizer
from oarlock.tensor.creation import to_tensor


class SpreadStateOptimizer(NativeOptimizer):
    """Keeps each of ``_single_slots`` as one number, and saves it in its parameter's shape."""

    _single_slots: tuple[str, ...]

    def _slots(self) -> tuple[str, ...]:
        return (*self._single_slots, "moment1", "moment2")

    def _parameters_by_stem(self) -> dict[str, Tensor]:
        return {
            f"{parameter.name}{suffix}_{self._slot_name(slot)}": parameter
            for parameter in self._parameters_in_order()
            for suffix in ("", MASTER_SUFFIX)
            for slot in self._single_slots
        }

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        for stem, parameter in self._parameters_by_stem().items():
            if (key := f"{stem}_0") in state and state[key].size == 1:
                state[key] = state[key].reshape([]).expand(parameter.shape)
                state[key].name = key
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        endings = tuple(f"_{slot}" for slot in self._single_slots)
        state = dict(state_dict)
        for key, value in state_dict.items():
            if str(key).rpartition("_")[0].endswith(endings):
                flat = (value if isinstance(value, Tensor) else to_tensor(value)).flatten()
                state[key] = flat[:1] if flat.size else _C.ones([1], flat.dtype)
        super().set_state_dict(state)
