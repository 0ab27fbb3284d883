"""Pooling to a given size, whatever that of the input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock import _C
from oarlock._arguments import check_tensor, first_items, keyword_alias
from oarlock._C import Tensor
from oarlock.nn.functional._window import (
    is_channels_last,
    is_listed,
    to_channels_first,
    to_channels_last,
)

OutputSize: TypeAlias = int | Sequence[int | None]


def _sizes(caller: str, x: Tensor, output_size: Any, axes: int) -> list[int]:
    check_tensor(caller, x)
    if x.ndim != axes + 2:
        raise ValueError(f"{caller}: x must have {axes + 2} axes, got the shape {list(x.shape)}")
    sizes = first_items(output_size, axes) if is_listed(output_size) else [output_size] * axes
    if len(sizes) != axes:
        raise ValueError(
            f"{caller}: output_size must be an integer or {axes} of them, got {output_size}"
        )
    return [x.shape[axis] if size is None else size for axis, size in enumerate(sizes, 2)]


def _average(axes: int, x: Tensor, output_size: OutputSize, data_format: str) -> Tensor:
    caller = f"adaptive_avg_pool{axes}d"
    channels_last = is_channels_last(caller, data_format, axes)
    x = to_channels_first(x) if channels_last else x
    y = _C.adaptive_avg_pool(x, _sizes(caller, x, output_size, axes))
    return to_channels_last(y) if channels_last else y


def _maximum(axes: int, x: Tensor, output_size: OutputSize, return_mask: bool) -> Any:
    sizes = _sizes(f"adaptive_max_pool{axes}d", x, output_size, axes)
    results = _C.adaptive_max_pool(x, sizes, return_mask)
    return tuple(results) if return_mask else results[0]


@keyword_alias("input", "x")
def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize, name: str | None = None) -> Tensor:
    """``adaptive_avg_pool2d`` for sequences, ``[batch, channels, length]``."""
    return _average(1, x, output_size, "NCL")


@keyword_alias("input", "x")
def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The means of ``output_size`` windows that cover each image. A size of None keeps its axis.

    Of m windows on an axis of length n, number i spans ``floor(i * n / m)`` up to
    ``ceil((i + 1) * n / m)``, so neighbours may overlap.
    """
    return _average(2, x, output_size, data_format)


@keyword_alias("input", "x")
def adaptive_avg_pool3d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """``adaptive_avg_pool2d`` for volumes."""
    return _average(3, x, output_size, data_format)


@keyword_alias("input", "x")
def adaptive_max_pool1d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """``adaptive_max_pool2d`` for sequences."""
    return _maximum(1, x, output_size, return_mask)


@keyword_alias("input", "x")
def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of the windows of ``adaptive_avg_pool2d``, with a mask as in ``max_pool2d``."""
    return _maximum(2, x, output_size, return_mask)


@keyword_alias("input", "x")
def adaptive_max_pool3d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """``adaptive_max_pool2d`` for volumes."""
    return _maximum(3, x, output_size, return_mask)
