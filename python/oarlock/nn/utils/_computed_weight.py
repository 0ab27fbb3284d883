"""A weight that a hook computes from other parameters, before each call of its layer."""

from __future__ import annotations

from typing import Any

from oarlock._C import Tensor
from oarlock.base.framework import Parameter
from oarlock.nn.layer.layers import Layer


class ComputedWeight:
    def __init__(self, name: str, dim: int | None) -> None:
        self.name = name
        self.dim = dim

    def compute_weight(self, layer: Layer) -> Tensor:
        raise NotImplementedError

    def __call__(self, layer: Layer, inputs: Any) -> None:
        setattr(layer, self.name, self.compute_weight(layer))

    @classmethod
    def find(cls, layer: Layer, name: str) -> tuple[int, ComputedWeight] | None:
        """The hook of this class for that weight, after its key."""
        hooks = layer._forward_pre_hooks.items()
        return next(((k, h) for k, h in hooks if isinstance(h, cls) and h.name == name), None)


def plain_weight(caller: str, layer: Layer, name: str) -> Parameter:
    if ComputedWeight.find(layer, name):
        raise RuntimeError(f"{caller}: {name!r} is computed by a hook already")
    weight: Parameter | None = layer._parameters.get(name)
    if weight is None:
        raise ValueError(f"{caller}: {type(layer).__name__} has no parameter {name!r}")
    return weight
