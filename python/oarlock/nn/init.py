"""The initializers as functions that fill a tensor, under PyTorch's names."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.nn import initializer
from oarlock.nn.initializer.initializer import calculate_gain

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]


def _filled(tensor: Tensor, fill: initializer.Initializer) -> Tensor:
    check_tensor(type(fill).__name__, tensor, "tensor")
    fill(tensor)
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    return initializer.Initializer()._compute_fans(tensor)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fills ``tensor`` with ``val``, and returns it."""
    return _filled(tensor, initializer.Constant(val))


def ones_(tensor: Tensor) -> Tensor:
    """Fills ``tensor`` with ones, and returns it."""
    return _filled(tensor, initializer.Constant(1))


def zeros_(tensor: Tensor) -> Tensor:
    """Fills ``tensor`` with zeros, and returns it."""
    return _filled(tensor, initializer.Constant(0))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Fills ``tensor`` with uniform draws from ``[a, b)``, and returns it."""
    return _filled(tensor, initializer.Uniform(a, b))


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fills ``tensor`` with Gaussian draws, and returns it."""
    return _filled(tensor, initializer.Normal(mean, std))


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Tensor:
    """Fills ``tensor`` with Gaussian draws within ``[a, b]``, and returns it."""
    return _filled(tensor, initializer.TruncatedNormal(mean, std, a, b))


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Fills ``tensor`` by ``initializer.KaimingNormal``, and returns it."""
    return _filled(tensor, initializer.KaimingNormal(None, a, nonlinearity, mode))


def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> Tensor:
    """Fills ``tensor`` by ``initializer.XavierNormal``, and returns it."""
    return _filled(tensor, initializer.XavierNormal(fan_in, fan_out, gain))


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Fills ``tensor`` by ``initializer.KaimingUniform``, and returns it."""
    return _filled(tensor, initializer.KaimingUniform(None, a, nonlinearity, mode))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> Tensor:
    """Fills ``tensor`` by ``initializer.XavierUniform``, and returns it."""
    return _filled(tensor, initializer.XavierUniform(fan_in, fan_out, gain))


def orthogonal_(tensor: Tensor, gain: float = 1) -> Tensor:
    """Fills ``tensor`` by ``initializer.Orthogonal``, and returns it."""
    return _filled(tensor, initializer.Orthogonal(gain))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fills ``tensor`` by ``initializer.Dirac``, and returns it."""
    return _filled(tensor, initializer.Dirac(groups))


def eye_(tensor: Tensor) -> Tensor:
    """Fills a matrix with the identity, and returns it."""
    check_tensor("eye_", tensor, "tensor")
    if tensor.ndim != 2:
        raise AssertionError(f"eye_ needs a matrix, got {list(tensor.shape)}")
    return _filled(tensor, initializer.Assign(_C.eye(tensor.shape[0], tensor.shape[1])))
