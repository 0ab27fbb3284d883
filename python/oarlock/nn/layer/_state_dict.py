"""The tensors that a layer puts in a state dict, and copying a state dict back into them."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from oarlock._C import Tensor, to_dtype
from oarlock._dtypes import FLOATING_DTYPES
from oarlock.nn.layer._members import members_in
from oarlock.tensor.creation import to_tensor

if TYPE_CHECKING:
    from oarlock.nn.layer.layers import Layer


def _as_saved(tensor: Tensor, dtype: str) -> Tensor:
    if tensor.dtype not in FLOATING_DTYPES or tensor.dtype == to_dtype(dtype):
        return tensor
    copy = tensor.detach().astype(dtype)
    copy.name = tensor.name
    return copy


def own_state(layer: Layer, with_all_buffers: bool, casts: bool) -> list[tuple[str, Tensor]]:
    """Without the sublayers. ``casts`` applies the ``save_dtype`` of ``amp.decorate``."""
    unsaved = () if with_all_buffers else layer._non_persistable_buffer_names_set
    buffers = [entry for entry in members_in(layer, "_buffers") if entry[0] not in unsaved]
    state = members_in(layer, "_parameters") + buffers
    if not casts or (dtype := layer._save_dtype) is None:
        return state
    return [(name, _as_saved(tensor, dtype)) for name, tensor in state]


def copy_into(
    targets: Mapping[str, Tensor],
    state_dict: Mapping[str, Any],
    use_structured_name: bool,
    save_dtype: str | None,
) -> tuple[list[str], list[str]]:
    """See ``Layer.set_state_dict``. Every value is checked before the first is written."""
    missing, matched, writes = [], set(), []
    for path, target in targets.items():
        key = path if use_structured_name else target.name
        if key not in state_dict:
            warnings.warn(f"{path} is not loaded: there is no key {key!r}", stacklevel=3)
            missing.append(key)
            continue
        value = state_dict[key]
        value = value if isinstance(value, Tensor) else to_tensor(value)
        if value.shape != target.shape:
            shapes = f"its shape is {list(target.shape)}, not {list(value.shape)}"
            warnings.warn(f"{path} is not loaded: {shapes}", stacklevel=3)
            missing.append(key)
            continue
        was_cast = save_dtype is not None and value.dtype == to_dtype(save_dtype)
        if was_cast and target.dtype in FLOATING_DTYPES:
            value = value.astype(target.dtype)
        if value.dtype != target.dtype:
            raise AssertionError(f"{path} has dtype {target.dtype}, not {value.dtype}")
        matched.add(key)
        writes.append((target, value))
    for target, value in writes:
        target.set_value(value)
    return missing, [key for key in state_dict if key not in matched]
