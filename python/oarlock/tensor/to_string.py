"""A tensor's values as text, laid out as Paddle prints them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

_LINE_WIDTH = 81


def _element_text(value: Any) -> str:
    number = value.item()
    if isinstance(number, complex):
        return f"({number.real:.8f}{number.imag:+.8f}j)"
    if not isinstance(number, float):
        return str(number)
    text = f"{number:.0f}." if number.is_integer() or math.isinf(number) else f"{number:.8f}"
    return text if math.isfinite(number) or number < 0 else f" {text}"


def format_values(array: np.ndarray[Any, Any], indent: str) -> str:
    """Nested rows of equally wide elements. Long axes are cut to their ends."""

    def lay_out(element: Callable[[Any], str]) -> str:
        return np.array2string(
            array, _LINE_WIDTH, separator=", ", prefix=indent, formatter={"all": element}
        )

    width = 0

    def measure(value: Any) -> str:
        nonlocal width
        width = max(width, len(_element_text(value)))
        return "0"

    lay_out(measure)
    return lay_out(lambda value: _element_text(value).ljust(width))
