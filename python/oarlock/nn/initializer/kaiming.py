"""He's initialization, which suits rectifiers."""

from __future__ import annotations

import math

from oarlock._arguments import quote
from oarlock._overrides import derived
from oarlock.base.initializer import VarianceScaling, over_root_of_fan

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


class _Kaiming(VarianceScaling):
    _gain = derived(lambda self: _gain(self._nonlinearity, self._negative_slope))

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
        fan = fan_in if self._mode == "fan_in" else fan_out
        return over_root_of_fan(self._gain, fan if self._fan_in is None else self._fan_in)


class KaimingNormal(_Kaiming):
    """Gaussian with standard deviation ``gain / sqrt(fan)``, for the nonlinearity's gain."""


class KaimingUniform(_Kaiming):
    """Uniform within ``gain * sqrt(3 / fan)`` of zero, for the nonlinearity's gain."""

    _uniform = True
