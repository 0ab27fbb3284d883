"""Paddle's description of a sharded checkpoint, for weights that are not split."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from oarlock._C import Tensor


@dataclass(eq=False)
class ShardedWeight:
    """A tensor, and where it lies in a whole that ranks may share."""

    key: str
    local_tensor: Tensor
    local_shape: tuple[int, ...]
    global_shape: tuple[int, ...]
    global_offset: tuple[int, ...]
    is_flattened: bool = False
    flattened_range: slice | None = None


def _refuse_part(key: str) -> None:
    raise NotImplementedError(
        f"{key!r} is split between ranks; sharded checkpoints are not implemented"
    )


def build_sharded_state_dict(
    state_dict: Mapping[str, Tensor], shard_rules: Mapping[str, int] | None = None, prefix: str = ""
) -> dict[str, ShardedWeight]:
    """Describes each tensor as the whole of itself. It refuses those that ranks have split."""
    described = {}
    for name, x in state_dict.items():
        if getattr(x, "is_distributed", False):
            _refuse_part(prefix + name)
        shape = tuple(x.shape)
        described[prefix + name] = ShardedWeight(prefix + name, x, shape, shape, (0,) * x.ndim)
    return described


def whole_tensors(weights: Mapping[str, Tensor | ShardedWeight]) -> dict[str, Tensor]:
    """The tensors themselves."""
    tensors = {}
    for key, weight in weights.items():
        if isinstance(weight, Tensor):
            weight = build_sharded_state_dict({key: weight})[key]
        if weight.is_flattened or tuple(weight.local_shape) != tuple(weight.global_shape):
            _refuse_part(key)
        tensors[key] = weight.local_tensor
    return tensors
