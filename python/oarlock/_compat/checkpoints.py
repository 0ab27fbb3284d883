"""The part of Paddle's distributed checkpoints that loads published weights."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oarlock._C import Tensor, load_safetensors
from oarlock.base._renaming import Renaming
from oarlock.base._whole_weights import ShardedWeight, whole_tensors


def load_state_dict(
    state_dict: Mapping[str, Tensor | ShardedWeight],
    path: str | os.PathLike[str],
    process_group: object = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    offload: bool = False,
    mw_name_compatibility: bool = True,
    aoa_config: Mapping[str, Any] | None = None,
    safetensors: bool = False,
    worker_groups: object = None,
    comm_method: str = "broadcast",
) -> None:
    """Fills whole tensors from a folder of safetensors files, which each rank reads for itself."""
    if not safetensors or unique_id is not None:
        raise NotImplementedError("load_state_dict: needs safetensors=True, and no unique_id")
    files = sorted(Path(path).glob("*.safetensors"))
    if not files:
        raise FileNotFoundError(f"load_state_dict: {os.fspath(path)} has no safetensors file")
    stored = {name: x for file in files for name, x in load_safetensors(file).items()}
    values, targets = Renaming(stored, aoa_config).values, whole_tensors(state_dict)
    if absent := sorted(targets.keys() - values.keys()):
        warnings.warn(f"load_state_dict: the checkpoint has no {absent}", stacklevel=2)
    for name, target in targets.items():
        if compute := values.get(name):
            value = compute()
            if value.shape != target.shape:
                raise ValueError(
                    f"load_state_dict: {name} has shape {list(target.shape)}, "
                    f"but the checkpoint gives {list(value.shape)}"
                )
            target.set_value(value.astype(target.dtype))
