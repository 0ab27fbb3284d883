"""The many spellings of the arguments of convolution and pooling, brought to one form."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock._arguments import first_items, quote, to_integer
from oarlock._C import Tensor, as_result

Sizes: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[int] | Sequence[Sequence[int]]

# By the number of spatial axes: the format with channels first, and the one with channels last.
FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def is_channels_last(caller: str, data_format: str, axes: int) -> bool:
    if data_format not in FORMATS[axes]:
        raise ValueError(
            f"{caller}: data_format must be in {FORMATS[axes]}, got {quote(data_format)}"
        )
    return data_format[-1] == "C"


def to_channels_first(x: Tensor) -> Tensor:
    # The op itself refuses what is no tensor.
    return x.moveaxis(-1, 1) if isinstance(x, Tensor) and x.ndim > 2 else x


def to_channels_last(x: Tensor) -> Tensor:
    """For a new result, which programs must find row-major in its final order of axes."""
    return as_result(x.moveaxis(1, -1)) if x.ndim > 2 else x


def is_listed(setting: Any) -> bool:
    return isinstance(setting, Sequence) or getattr(setting, "ndim", 0) > 0


def per_axis(caller: str, name: str, sizes: Any, axes: int) -> list[int]:
    """One integer for each spatial axis."""
    listed = first_items(sizes, axes) if is_listed(sizes) else None
    if listed is not None and len(listed) != axes:
        given = reprlib.repr(sizes)
        raise ValueError(f"{caller}: {name} must be an integer or {axes} of them, got {given}")
    return [to_integer(size) for size in listed or [sizes] * axes]


def parse_padding(caller: str, padding: Any, axes: int, channels_last: bool) -> tuple[Sizes, bool]:
    """The padding as a number or a flat list, and whether it is "SAME" instead."""
    if isinstance(padding, int):
        return padding, False
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"{caller}: padding must be 'SAME' or 'VALID', got {quote(padding)}")
        return 0, padding.upper() == "SAME"
    if not isinstance(padding, Sequence):
        return padding, False
    items = first_items(padding, 2 * axes + 1)
    if not any(isinstance(item, Sequence) for item in items):
        if len(items) in (axes, 2 * axes):
            return padding, False
    elif [len(pair) if isinstance(pair, Sequence) else 0 for pair in items] == [2] * (axes + 2):
        batch, *pairs = padding
        channels = pairs.pop(-1 if channels_last else 0)
        if not any(batch) and not any(channels):
            return [end for pair in pairs for end in pair], False
    raise ValueError(
        f"{caller}: padding must be an integer, {axes} or {2 * axes} of them, or a pair for each "
        f"axis with zeros for the batch and the channels, got {reprlib.repr(padding)}"
    )
