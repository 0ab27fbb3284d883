"""Pooling."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.nn.functional._window import (
    Padding,
    Sizes,
    is_channels_last,
    parse_padding,
    to_channels_first,
    to_channels_last,
)


def _prepare(
    caller: str, x: Tensor, padding: Padding, ceil_mode: bool, data_format: str, axes: int = 2
) -> tuple[Tensor, Sizes, bool, bool]:
    """``x`` with channels first, the parsed padding, and whether the channels were last."""
    channels_last = is_channels_last(caller, data_format, axes)
    sizes, same = parse_padding(caller, padding, axes, channels_last)
    if ceil_mode and isinstance(padding, str) and not same:
        raise ValueError(f"{caller}: padding={quote(padding)} does not go with ceil_mode=True")
    return to_channels_first(x) if channels_last else x, sizes, same, channels_last


def max_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The largest value in each window. NaN wins, and the first of a tie gets the gradient.

    ``stride`` defaults to ``kernel_size``, and ``padding`` is spelled as in ``conv2d``.
    ``ceil_mode`` keeps a last window that hangs over the edge. With ``return_mask``, the result is
    a pair whose second member holds ``row * width + column`` of each maximum, as int32.
    """
    x, sizes, same, channels_last = _prepare("max_pool2d", x, padding, ceil_mode, data_format)
    results = _C.max_pool2d(x, kernel_size, stride, sizes, same, ceil_mode, return_mask or False)
    if channels_last:
        results = [to_channels_last(result) for result in results]
    return tuple(results) if return_mask else results[0]


def avg_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window, which is placed as in ``max_pool2d``.

    ``exclusive`` leaves padding out of the divisor. Without it, as in Paddle, the padding after an
    axis counts as wide as that before it. ``divisor_override`` rescales each mean by the kernel's
    area over that number.
    """
    x, sizes, same, channels_last = _prepare("avg_pool2d", x, padding, ceil_mode, data_format)
    y = _C.avg_pool2d(x, kernel_size, stride, sizes, same, ceil_mode, exclusive, divisor_override)
    return to_channels_last(y) if channels_last else y


def max_pool1d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """``max_pool2d`` for sequences, ``[batch, channels, length]``."""
    x, sizes, same, _ = _prepare("max_pool1d", x, padding, ceil_mode, "NCL", 1)
    results = _C.max_pool(x, 1, kernel_size, stride, sizes, same, ceil_mode, return_mask or False)
    return tuple(results) if return_mask else results[0]


def max_pool3d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """``max_pool2d`` for volumes. The mask counts a volume's elements in row-major order."""
    x, sizes, same, channels_last = _prepare("max_pool3d", x, padding, ceil_mode, data_format, 3)
    results = _C.max_pool(x, 3, kernel_size, stride, sizes, same, ceil_mode, return_mask or False)
    if channels_last:
        results = [to_channels_last(result) for result in results]
    return tuple(results) if return_mask else results[0]


def avg_pool1d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """``avg_pool2d`` for sequences, ``[batch, channels, length]``."""
    x, sizes, same, _ = _prepare("avg_pool1d", x, padding, ceil_mode, "NCL", 1)
    return _C.avg_pool(x, 1, kernel_size, stride, sizes, same, ceil_mode, exclusive)


def avg_pool3d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """``avg_pool2d`` for volumes."""
    x, sizes, same, channels_last = _prepare("avg_pool3d", x, padding, ceil_mode, data_format, 3)
    y = _C.avg_pool(x, 3, kernel_size, stride, sizes, same, ceil_mode, exclusive, divisor_override)
    return to_channels_last(y) if channels_last else y
