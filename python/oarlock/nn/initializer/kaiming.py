"""He's initialization, which suits rectifiers."""

from __future__ import annotations

from oarlock._arguments import quote
from oarlock._overrides import derived
from oarlock.base.initializer import VarianceScaling, over_root_of_fan
from oarlock.nn.initializer.initializer import calculate_gain


class _Kaiming(VarianceScaling):
    _gain = derived(lambda self: calculate_gain(self._nonlinearity, self._negative_slope))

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
        calculate_gain(nonlinearity, negative_slope)  # Refuses an unknown nonlinearity.

    def _deviation(self, fan_in: float, fan_out: float) -> float:
        fan = fan_in if self._mode == "fan_in" else fan_out
        return over_root_of_fan(self._gain, fan if self._fan_in is None else self._fan_in)


class KaimingNormal(_Kaiming):
    """Gaussian with standard deviation ``gain / sqrt(fan)``, for the nonlinearity's gain."""


class KaimingUniform(_Kaiming):
    """Uniform within ``gain * sqrt(3 / fan)`` of zero, for the nonlinearity's gain."""

    _uniform = True
