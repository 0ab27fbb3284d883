"""Training a weight's length apart from its direction."""

from __future__ import annotations

from typing import TypeVar

from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.base.param_attr import ParamAttr
from oarlock.nn.initializer.assign import Assign
from oarlock.nn.layer.layers import Layer
from oarlock.nn.utils._computed_weight import ComputedWeight, plain_weight

_Layer = TypeVar("_Layer", bound=Layer)


def _lengths(v: Tensor, dim: int | None) -> Tensor:
    """Of each slice along ``dim``, or of the whole. They broadcast to ``v``."""
    squares = v.square()
    if others := [axis for axis in range(v.ndim) if axis != dim]:
        squares = squares.sum(others, keepdim=True)
    return (squares + 1e-12).sqrt()


class WeightNorm(ComputedWeight):
    """The hook of ``weight_norm``."""

    def compute_weight(self, layer: Layer) -> Tensor:
        """``g * v / |v|``"""
        v: Tensor = getattr(layer, f"{self.name}_v")
        lengths = _lengths(v, self.dim)
        return v * (getattr(layer, f"{self.name}_g").reshape(lengths.shape) / lengths)


def _add_parameter(layer: Layer, name: str, values: Tensor) -> None:
    attr = ParamAttr(initializer=Assign(values))
    layer.add_parameter(name, layer.create_parameter(values.shape, attr, values.dtype))


def weight_norm(layer: _Layer, name: str = "weight", dim: int | None = 0) -> _Layer:
    """Replaces a parameter by ``g * v / |v|``, from new parameters ``<name>_g`` and ``<name>_v``.

    Each slice along ``dim`` has a length of its own. With None or -1, the whole has one.
    """
    weight = plain_weight("weight_norm", layer, name).detach()
    if dim is not None and not -weight.ndim <= dim < weight.ndim:
        raise AssertionError(
            f"weight_norm: a weight of shape {list(weight.shape)} has no axis {dim}"
        )
    axis = None if dim is None or dim == -1 else dim % weight.ndim
    delattr(layer, name)
    _add_parameter(layer, f"{name}_v", weight)
    _add_parameter(layer, f"{name}_g", _lengths(weight, axis).reshape([] if axis is None else [-1]))
    hook = WeightNorm(name, axis)
    with no_grad():
        hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: _Layer, name: str = "weight") -> _Layer:
    """Makes the weight a plain parameter again, with its present values."""
    found = WeightNorm.find(layer, name)
    if found is None:
        raise ValueError(
            f"remove_weight_norm: {type(layer).__name__} has no weight_norm of {name!r}"
        )
    key, hook = found
    weight = hook.compute_weight(layer).detach()
    del layer._forward_pre_hooks[key]
    for suffix in ("", "_g", "_v"):
        delattr(layer, name + suffix)
    _add_parameter(layer, name, weight)
    return layer
