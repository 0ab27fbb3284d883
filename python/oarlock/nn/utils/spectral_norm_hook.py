"""Keeping a weight's largest singular value at 1."""

from __future__ import annotations

from typing import TypeVar

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.layer._spectral import as_matrix, power_iteration, singular_value
from oarlock.nn.layer.common import Linear
from oarlock.nn.layer.conv import Conv1DTranspose, Conv2DTranspose, Conv3DTranspose
from oarlock.nn.layer.layers import Layer
from oarlock.nn.utils._computed_weight import ComputedWeight, plain_weight

_Layer = TypeVar("_Layer", bound=Layer)


class SpectralNorm(ComputedWeight):
    """The hook of ``spectral_norm``."""

    dim: int

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        super().__init__(name, dim)
        if n_power_iterations < 1:
            raise ValueError(
                f"spectral_norm: n_power_iterations must be positive, got {n_power_iterations}"
            )
        self.n_power_iterations = n_power_iterations
        self.eps = eps

    def compute_weight(self, layer: Layer) -> Tensor:
        """In training, it first improves the singular vectors."""
        weight: Tensor = getattr(layer, f"{self.name}_orig")
        u, v = (getattr(layer, f"{self.name}_{side}") for side in "uv")
        matrix = as_matrix(weight, self.dim)
        if layer.training:
            better = power_iteration(matrix, u, v, self.n_power_iterations, self.eps)
            u.set_value(better[0].astype(u.dtype))
            v.set_value(better[1].astype(v.dtype))
        # Copies, since the next call may overwrite them before this one's backward.
        return weight / singular_value(matrix, u.clone(), v.clone())


def spectral_norm(
    layer: _Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Layer:
    """Divides a parameter by its largest singular value before each call of the layer.

    The parameter becomes ``<name>_orig``, and the buffers ``<name>_u`` and ``<name>_v`` estimate
    its singular vectors. Its rows lie along ``dim``: by default, the axis of the outputs.
    """
    weight = plain_weight("spectral_norm", layer, name)
    if dim is None:
        dim = int(isinstance(layer, Linear | Conv1DTranspose | Conv2DTranspose | Conv3DTranspose))
    hook = SpectralNorm(name, n_power_iterations, dim, eps)
    lengths = as_matrix(weight.detach(), dim).shape
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    setattr(layer, name, weight.detach().clone())
    for side, length in zip("uv", lengths, strict=True):
        start = _C.normalize(_C.randn([length], weight.dtype), axis=0, epsilon=eps)
        layer.register_buffer(f"{name}_{side}", start.to(weight.place))
    layer.register_forward_pre_hook(hook)
    return layer
