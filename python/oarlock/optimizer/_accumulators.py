"""State that is kept in Python for each parameter, under the names that Paddle gives it."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._dtypes import bfloat16, float16
from oarlock._overrides import Overridable
from oarlock._typing import DTypeLike
from oarlock.tensor.creation import to_tensor

Tables: TypeAlias = Mapping[str, Mapping[str, Tensor]]  # By slot, then by the owner's name.

MASTERS_KEY = "master_weights"
MASTER_SUFFIX = "_fp32_master_0"


def by_stem(state_dict: Mapping[str, Any]) -> dict[str, Any]:
    """The accumulators, without the counters in their keys.

    Those only tell how many optimizers the saving process had made.
    """
    return {
        re.sub(r"(?<=_fp32_master_)\d+", "0", key).rpartition("_")[0]: value
        for key, value in state_dict.items()
        if re.search(r"_\d+$", str(key)) and not isinstance(value, Mapping)
    }


def to_state_dict(tables: Tables, masters: Mapping[str, Tensor]) -> dict[str, Any]:
    state: dict[str, Any] = {}
    for slot, table in tables.items():
        for owner, value in table.items():
            value.name = f"{owner}_{slot}_0"
            state[value.name] = value
    return state | ({MASTERS_KEY: dict(masters)} if masters else {})


def _copy_like(value: Any, model: Tensor, key: str) -> Tensor:
    copy = to_tensor(value, model.dtype, model.place)
    if copy.shape != model.shape and not copy.size == model.size == 1:
        raise ValueError(f"the state '{key}' has shape {copy.shape}, expected {model.shape}")
    return copy.reshape(model.shape)


class Accumulators(Overridable):
    """The part of an optimizer that makes, finds, saves and loads accumulators."""

    _name: str | None = None
    _multi_precision = False
    _loaded: Mapping[str, Tensor] = {}  # By stem: what no accumulator has asked for yet.

    @functools.cached_property
    def _accumulators(self) -> dict[str, dict[str, Tensor]]:
        return defaultdict(dict)

    @functools.cached_property
    def _master_weights(self) -> dict[str, Tensor]:
        return {}

    @functools.cached_property
    def _already_create_accumulator(self) -> set[str]:
        """For a subclass to note parameters' names in."""
        return set()

    def _parameters_in_order(self) -> list[Tensor]:
        raise NotImplementedError

    def _slot_name(self, name: str) -> str:
        return f"{self._name}_{name}" if self._name else name

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: DTypeLike | None = None,
        fill_value: float = 0.0,
        shape: Sequence[int] | None = None,
        type: object = None,
        device: str | None = None,
    ) -> Tensor:
        """The accumulator ``name`` of ``param``, which is made or loaded if there is none yet."""
        slot = self._slot_name(name)
        table = self._accumulators.setdefault(slot, {})
        if param.name not in table:
            shape = param.shape if shape is None else shape
            value = _C.full(shape, fill_value, param.dtype if dtype is None else dtype)
            value = value.to(param.place if device is None else device)
            stem = f"{param.name}_{slot}"
            if stem in self._loaded:
                value = _copy_like(self._loaded[stem], value, stem)
                self._loaded = {key: x for key, x in self._loaded.items() if key != stem}
            elif self._loaded:
                self._check_names(param, slot)
            value.name = f"{stem}_0"
            table[param.name] = value
        return table[param.name]

    def _check_names(self, stateless: Tensor, slot: str) -> None:
        owners = tuple(f"{p.name}_" for p in self._parameters_in_order())
        for stem in self._loaded:
            if stem.endswith(f"_{slot}") and not stem.startswith(owners):
                raise name_mismatch_error(stateless.name, stem)

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        try:
            return self._accumulators[self._slot_name(name)][param.name]
        except KeyError:
            raise KeyError(f"'{param.name}' has no accumulator '{name}'") from None

    def _get_accumulator_master(self, name: str, param: Tensor) -> Tensor:
        """That of the master weight, if ``param`` has one."""
        owner = self._master_weights[param.name] if self._needs_master(param) else param
        return self._get_accumulator(name, owner)

    def _is_dtype_fp16_or_bf16(self, dtype: DTypeLike) -> bool:
        return dtype in (float16, bfloat16)

    def _needs_master(self, param: Tensor) -> bool:
        return self._multi_precision and self._is_dtype_fp16_or_bf16(param.dtype)

    def _create_master_weight(self, param: Tensor) -> Tensor:
        if param.name not in self._master_weights:
            self._master_weights[param.name] = param.detach().astype("float32")
        master = self._master_weights[param.name]
        master.name = param.name + MASTER_SUFFIX
        return master

    def _unclaimed_state(self) -> dict[str, Any]:
        return {f"{stem}_0": value for stem, value in self._loaded.items()}

    def _saved_accumulators(self) -> dict[str, Any]:
        return self._unclaimed_state() | to_state_dict(self._accumulators, self._master_weights)

    def _match_accumulators(
        self, stems: dict[str, Any], tables: Tables
    ) -> list[tuple[Tensor, Tensor]]:
        """Each tensor of ``tables`` with its new values, which are moved out of ``stems``."""
        pairs = []
        for slot, table in tables.items():
            for owner, value in table.items():
                if (stem := f"{owner}_{slot}") not in stems:
                    raise AssertionError(f"set_state_dict: the state lacks '{stem}_0'")
                pairs.append((value, _copy_like(stems.pop(stem), value, stem)))
        return pairs

    def _load_accumulators(self, pairs: list[tuple[Tensor, Tensor]], stems: dict[str, Any]) -> None:
        arrays = {key: x for key, x in stems.items() if isinstance(x, Tensor | np.ndarray)}
        self._loaded = {key: to_tensor(x) for key, x in arrays.items()}
        for accumulator, values in pairs:
            accumulator.set_value(values)


def name_mismatch_error(stateless: str, unused: str) -> AssertionError:
    return AssertionError(
        f"set_state_dict: found no state for '{stateless}', and no parameter for "
        f"'{unused}'; the names depend on the order in which layers are made"
    )
