"""Functions of shapes alone."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock._arguments import MOST_AXES, first_items, quote, to_integer


def _sizes(caller: str, shape: Any) -> list[int]:
    try:
        sizes = [to_integer(size) for size in first_items(shape, MOST_AXES)]
    except TypeError:
        raise TypeError(f"{caller}: expected a list of integer sizes, got {quote(shape)}") from None
    if len(sizes) > MOST_AXES or min(sizes, default=0) < -1:
        raise ValueError(f"{caller}: {quote(shape)} is not a shape")
    return sizes


def _common_shape(caller: str, shapes: Sequence[Any]) -> list[int]:
    listed = [_sizes(caller, shape) for shape in shapes]
    common = []
    for sizes in itertools.zip_longest(*map(reversed, listed), fillvalue=1):
        known = set(sizes) - {1, -1}
        if len(known) > 1:
            raise ValueError(f"{caller}: the shapes {listed} do not broadcast")
        common.append(known.pop() if known else min(sizes))
    return common[::-1]


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape that two shapes broadcast to. -1 is a size that is not known."""
    return _common_shape("broadcast_shape", (x_shape, y_shape))


def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """The shape that all the shapes broadcast to. -1 is a size that is not known."""
    return _common_shape("broadcast_shapes", shapes)


def check_shape(
    shape: Any,
    op_name: str,
    expected_shape_type: Any = None,
    expected_element_type: Any = None,
    expected_tensor_dtype: Any = ("int32", "int64"),
) -> None:
    """Checks nothing, as in Paddle's eager mode, where each op checks its own arguments."""
