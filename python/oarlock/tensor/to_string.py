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
    text = f"{number:.0f}." if is_whole else format(number, style)
    return text if math.isfinite(number) or number < 0 else f" {text}"


def _texts(array: np.ndarray[Any, Any], is_cut: bool) -> Any:
    """Nested lists of the elements' texts, with None for what is left out."""
    if array.ndim == 0:
        return _element_text(array.item())
    size, edge = len(array), _Options.edgeitems
    shown: Any = range(size)
    if is_cut and size > 2 * edge:
        shown = [*range(edge), None, *range(size - edge, size)]
    return [None if i is None else _texts(array[i, ...], is_cut) for i in shown]


def _widths(texts: Any) -> Iterator[int]:
    if isinstance(texts, list):
        for item in texts:
            yield from _widths(item)
    elif texts is not None:
        yield len(texts)


def _lay_out(texts: Any, rank: int, width: int, indent: int) -> str:
    if texts is None:
        return "..."
    if rank == 0:
        return texts.ljust(width)
    items = [_lay_out(item, rank - 1, width, indent + 1) for item in texts]
    count = max((_Options.linewidth - indent) // (width + 2), 1) if rank == 1 else 1
    lines = (", ".join(items[i : i + count]) for i in range(0, len(items), count))
    separator = "," + "\n" * max(rank - 1, 1) + " " * (indent + 1)
    return f"[{separator.join(lines)}]"


def format_values(array: np.ndarray[Any, Any], indent: str) -> str:
    """Nested rows of equally wide elements. Long axes are cut to their ends."""
    if array.size == 0:
        return "[]"
    texts = _texts(array, array.size > _Options.threshold)
    return _lay_out(texts, array.ndim, max(_widths(texts), default=0), len(indent))
