"""A tensor's values as text, laid out as Paddle prints them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np


class _Options:
    precision = 8
    threshold = 1000
    edgeitems = 3
    sci_mode = False
    linewidth = 80


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Sets how tensors print. None keeps an option as it is.

    Floats get ``precision`` decimals, and an exponent in ``sci_mode``. A tensor of more than
    ``threshold`` elements shows only ``edgeitems`` at both ends of each axis.
    """
    options = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "sci_mode": sci_mode,
        "linewidth": linewidth,
    }
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, (int, np.integer)):
            raise TypeError(f"set_printoptions: {name} must be an integer or a bool, not {value!r}")
        if not 0 <= value < (1100 if name == "precision" else math.inf):
            raise ValueError(f"set_printoptions: {name}={value} is out of range")
    for name, value in given.items():
        setattr(_Options, name, int(value))


def _element_text(number: Any) -> str:
    style = f".{_Options.precision}{'e' if _Options.sci_mode else 'f'}"
    if isinstance(number, complex):
        return f"({number.real:{style}}{number.imag:+{style}}j)"
    if not isinstance(number, float):
        return str(number)
    is_whole = not _Options.sci_mode and (number.is_integer() or math.isinf(number))
    return f"{number:.0f}." if is_whole else format(number, style)


def _is_negative(number: Any) -> bool:
    return (number.real, number.imag) < (0, 0)


def _shown(array: np.ndarray[Any, Any], is_cut: bool) -> Any:
    """Nested lists of numbers, with None for what is left out."""
    if array.ndim == 0:
        return array.item()
    size, edge = len(array), _Options.edgeitems
    positions: Any = range(size)
    if is_cut and size > 2 * edge:
        positions = [*range(edge), None, *range(size - edge, size)]
    return [None if i is None else _shown(array[i, ...], is_cut) for i in positions]


def _numbers_in(shown: Any) -> Iterator[Any]:
    if isinstance(shown, list):
        for item in shown:
            yield from _numbers_in(item)
    elif shown is not None:
        yield shown


def format_values(array: np.ndarray[Any, Any], indent: str) -> str:
    """Nested rows of equally wide elements. Long axes are cut to their ends."""
    if array.size == 0:
        return "[]"
    shown = _shown(array, array.size > _Options.threshold)
    width = max(map(len, map(_element_text, _numbers_in(shown))), default=0)
    has_signs = any(map(_is_negative, _numbers_in(shown)))

    def lay_out(part: Any, rank: int, margin: int) -> str:
        if part is None:
            return "..."
        if rank == 0:
            text = _element_text(part)
            is_shifted = has_signs and not _is_negative(part) and len(text) < width
            return (" " * is_shifted + text).ljust(width)
        items = [lay_out(item, rank - 1, margin + 1) for item in part]
        count = max((_Options.linewidth - margin) // (width + 2), 1) if rank == 1 else 1
        lines = (", ".join(items[i : i + count]) for i in range(0, len(items), count))
        separator = "," + "\n" * max(rank - 1, 1) + " " * (margin + 1)
        return f"[{separator.join(lines)}]"

    return lay_out(shown, array.ndim, len(indent))
