"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock import _C
from oarlock._arguments import check_tensor, first_items, keyword_alias, quote
from oarlock._C import Tensor
from oarlock.nn.functional._window import (
    Padding,
    Sizes,
    is_channels_last,
    is_listed,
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
