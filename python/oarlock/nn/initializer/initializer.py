"""The base of the initializers, and the gains of nonlinearities."""

from __future__ import annotations

import math

from oarlock._arguments import quote
from oarlock.base.initializer import Initializer as Initializer

_UNIT_GAIN = {
    "linear",
    "sigmoid",
    *(f"conv{rank}d" for rank in "123"),
    *(f"conv{rank}d_transpose" for rank in "123"),
    *(f"conv_transpose{rank}d" for rank in "123"),
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor of a weight's deviation that suits a nonlinearity. ``param`` is a leaky slope."""
    slope = 0.01 if param is None else param
    gains = {
        **dict.fromkeys(_UNIT_GAIN, 1.0),
        "tanh": 5 / 3,
        "selu": 3 / 4,
        "relu": math.sqrt(2),
        "leaky_relu": math.sqrt(2 / (1 + slope**2)),
    }
    if nonlinearity not in gains:
        raise ValueError(f"nonlinearity must be one of {sorted(gains)}, got {quote(nonlinearity)}")
    return gains[nonlinearity]
