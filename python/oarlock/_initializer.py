"""Starting values for parameters. The public home of these classes is ``nn.initializer``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import oarlock
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._overridable import Overridable
from oarlock._overriding import alias_of, fixed_option

if TYPE_CHECKING:
    from oarlock._typing import DTypeLike

_UNIT_GAIN = {
    "linear",
    "sigmoid",
    *(f"conv{rank}d" for rank in "123"),
    *(f"conv{rank}d_transpose" for rank in "123"),
    *(f"conv_transpose{rank}d" for rank in "123"),
}


def _gain(nonlinearity: str, negative_slope: float) -> float:
    gains = {
        **dict.fromkeys(_UNIT_GAIN, 1.0),
        "tanh": 5 / 3,
        "selu": 3 / 4,
        "relu": math.sqrt(2),
        "leaky_relu": math.sqrt(2 / (1 + negative_slope**2)),
    }
    if nonlinearity not in gains:
        raise ValueError(f"nonlinearity must be one of {sorted(gains)}, got {quote(nonlinearity)}")
    return gains[nonlinearity]


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    """Inputs per output, and outputs per input, of [in, out] or of [out, in, *window]."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    if len(shape) == 2:
        return shape[0], shape[1]
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _per_root(value: float, fan: float) -> float:
    # Only an empty weight has no fan, and it draws nothing.
    return value / math.sqrt(fan) if fan else 0.0


class Initializer(Overridable):
    """Base of the initializers. Calling one on a tensor overwrites that tensor's values."""

    _hooks = ("__call__", "forward", "_check_block", "_compute_fans")
    _seed = fixed_option("seed", 0)

    def __call__(self, param: Tensor, block: None = None) -> None:
        self.forward(param, block)

    def forward(self, param: Tensor, block: None = None) -> None:
        """Overwrites the values of ``param``. A subclass may replace this."""
        self._check_block(block)
        param.set_value(self._values_for(param))

    def _check_block(self, block: None) -> None:
        if block is not None:
            raise NotImplementedError("block belongs to static graphs and must be None")

    def _compute_fans(self, var: Tensor) -> tuple[int, int]:
        return _fans(var.shape)

    def _values_for(self, param: Tensor) -> Tensor:
        return self._values(param.shape, param.dtype)

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define its values")


class Constant(Initializer):
    """Every element is ``value``."""

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return oarlock.full(shape, self._value, dtype)


class Assign(Initializer):
    """A copy of ``value``: an array, list or tensor. A new parameter takes its shape too."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self._value = value

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return oarlock.to_tensor(self._value, dtype=dtype)


class Uniform(Initializer):
    """Uniform on ``[low, high)``."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        if high < low:
            raise AssertionError(f"Uniform: high ({high}) is below low ({low})")
        self._low = low
        self._high = high

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return oarlock.uniform(shape, dtype, self._low, self._high)


class Normal(Initializer):
    """Gaussian, with the given mean and standard deviation."""

    _std_dev = alias_of("_std")

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean = mean
        self._std = std

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return oarlock.randn(shape, dtype) * self._std + self._mean


def _truncated_normal(count: int, low: float, high: float) -> Tensor:
    """A vector of standard normal draws within [low, high], by rejection."""
    if high < -low:
        return -_truncated_normal(count, -high, -low)
    dtype = "float64"
    peak = max(low, 0.0)
    # Beyond this, the density is below exp(-40) of its peak.
    reach = math.hypot(peak, 9)
    kept, missing = [], count
    while missing > 0:
        if low <= 0 and high - low >= 2:
            draws = oarlock.randn([missing], dtype)
            accepted = (draws >= low) & (draws <= high)
        else:  # Few normal draws would land inside.
            draws = oarlock.uniform([missing], dtype, low, min(high, reach))
            accepted = oarlock.rand([missing], dtype) < ((peak - draws) * (peak + draws) / 2).exp()
        kept.append(draws.masked_select(accepted))
        missing -= kept[-1].shape[0]
    return oarlock.concat(kept)


class TruncatedNormal(Initializer):
    """``Normal``, given that it lies in ``[a, b]``. The bounds are values, not deviations."""

    _std_dev = alias_of("_std")

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        if not (a <= b and a < math.inf and b > -math.inf):
            raise ValueError(f"TruncatedNormal: no number lies between a={a} and b={b}")
        if not (math.isfinite(mean) and 0 <= std < math.inf):
            raise ValueError(f"TruncatedNormal: mean={mean} and std={std} make no distribution")
        self._mean = mean
        self._std = std
        self._a = a
        self._b = b

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        mean, std, a, b = self._mean, self._std, self._a, self._b
        nearest = min(max(mean, a), b)
        # So far out in a tail, all the mass is at the bound.
        if a == b or 0 in shape or abs(nearest - mean) >= std * 1e7:
            return oarlock.full(shape, nearest, dtype)
        draws = _truncated_normal(math.prod(shape), (a - mean) / std, (b - mean) / std)
        return (draws * std + mean).clip(a, b).astype(dtype).reshape(shape)


class _ByFans(Initializer):
    """Draws around zero, with a standard deviation that follows from the parameter's fans."""

    _uniform = False

    def _deviation(self, fan_in: float, fan_out: float) -> float:
        raise NotImplementedError

    def _draw(self, shape: Sequence[int], dtype: DTypeLike, fans: tuple[int, int]) -> Tensor:
        std = self._deviation(*fans)
        if not self._uniform:
            return oarlock.randn(shape, dtype) * std
        limit = math.sqrt(3) * std
        return oarlock.uniform(shape, dtype, -limit, limit)

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return self._draw(shape, dtype, _fans(shape))

    def _values_for(self, param: Tensor) -> Tensor:
        return self._draw(param.shape, param.dtype, self._compute_fans(param))


class _Xavier(_ByFans):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in = fan_in
        self._fan_out = fan_out
        self._gain = gain

    def _deviation(self, fan_in: float, fan_out: float) -> float:
        fan_in = fan_in if self._fan_in is None else self._fan_in
        fan_out = fan_out if self._fan_out is None else self._fan_out
        return _per_root(self._gain, (fan_in + fan_out) / 2)


class XavierNormal(_Xavier):
    """Gaussian with standard deviation ``gain * sqrt(2 / (fan_in + fan_out))``.

    A fan that is not given is read from the parameter's shape.
    """


class XavierUniform(_Xavier):
    """Uniform within ``gain * sqrt(6 / (fan_in + fan_out))`` of zero.

    A fan that is not given is read from the parameter's shape.
    """

    _uniform = True


class _Kaiming(_ByFans):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out"):
            raise ValueError(f"mode must be 'fan_in' or 'fan_out', got {quote(mode)}")
        if mode == "fan_out" and fan_in is not None:
            raise ValueError(f"mode='fan_out' has no use for fan_in={fan_in}")
        self._fan_in = fan_in
        self._mode = mode
        self._nonlinearity = nonlinearity
        self._negative_slope = negative_slope
        _gain(nonlinearity, negative_slope)  # Refuses an unknown nonlinearity.

    def _deviation(self, fan_in: float, fan_out: float) -> float:
        gain = _gain(self._nonlinearity, self._negative_slope)
        fan = fan_in if self._mode == "fan_in" else fan_out
        return _per_root(gain, fan if self._fan_in is None else self._fan_in)


class KaimingNormal(_Kaiming):
    """Gaussian with standard deviation ``gain / sqrt(fan)``, for the nonlinearity's gain."""


class KaimingUniform(_Kaiming):
    """Uniform within ``gain * sqrt(3 / fan)`` of zero, for the nonlinearity's gain."""

    _uniform = True
