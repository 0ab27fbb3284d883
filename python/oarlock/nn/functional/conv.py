"""Convolution."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
from oarlock._typing import IntsLike
from oarlock.nn.functional._window import (
    Padding,
    Sizes,
    is_channels_last,
    parse_padding,
    to_channels_first,
    to_channels_last,
)


def convolve(
    axes: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int,
    data_format: str,
) -> Tensor:
    function = (_C.conv1d, _C.conv2d, _C.conv3d)[axes - 1]
    channels_last = is_channels_last(function.__name__, data_format, axes)
    sizes, same = parse_padding(function.__name__, padding, axes, channels_last)
    if channels_last:
        x = to_channels_first(x)
    y = function(x, weight, bias, stride, sizes, same, 1 if same else dilation, groups)
    return to_channels_last(y) if channels_last else y


@keyword_alias("input", "x")
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Slides ``weight``, ``[out_channels, in_channels / groups, size]``, along sequences.

    ``data_format`` is "NCL" or "NLC". The other arguments are as in ``conv2d``.
    """
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format)


@keyword_alias("input", "x")
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Slides ``weight``, ``[out_channels, in_channels / groups, height, width]``, over images.

    ``padding`` adds zeros. It is one number, one for each spatial axis, ``[top, bottom, left,
    right]``, a pair for each axis of ``x``, "VALID" for none, or "SAME" for ``ceil(size / stride)``
    results. As in Paddle, "SAME" also sets the dilation to 1.

    ``data_format`` is "NCHW" or "NHWC".
    """
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format)


@keyword_alias("input", "x")
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """``conv2d`` for volumes. ``data_format`` is "NCDHW" or "NDHWC"."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format)


def convolve_transposed(
    axes: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int,
    data_format: str,
    output_padding: Sizes,
    output_size: IntsLike | None,
) -> Tensor:
    caller = f"conv{axes}d_transpose"
    channels_last = is_channels_last(caller, data_format, axes)
    sizes, same = parse_padding(caller, padding, axes, channels_last)
    if output_size is not None and output_padding != 0:
        raise ValueError(f"{caller}: give output_padding or output_size, not both")
    if channels_last:
        x = to_channels_first(x)
    window = stride, sizes, same, 1 if same else dilation
    y = _C.conv_transpose(x, weight, axes, bias, *window, groups, output_padding, output_size)
    return to_channels_last(y) if channels_last else y


@keyword_alias("input", "x")
def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """``conv2d_transpose`` for sequences. ``data_format`` is "NCL" or "NLC"."""
    window = stride, padding, dilation
    return convolve_transposed(
        1, x, weight, bias, *window, groups, data_format, output_padding, output_size
    )


@keyword_alias("input", "x")
def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of ``conv2d``, with ``weight`` as ``[in_channels, out_channels / groups, ...]``.

    Each pixel adds its multiple of the filters to the result, ``stride`` from the next, and
    ``padding`` is cut off the borders. ``output_padding``, less than the stride, lengthens the end
    of each axis; ``output_size`` does the same by naming the lengths.
    """
    window = stride, padding, dilation
    return convolve_transposed(
        2, x, weight, bias, *window, groups, data_format, output_padding, output_size
    )


@keyword_alias("input", "x")
def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """``conv2d_transpose`` for volumes. ``data_format`` is "NCDHW" or "NDHWC"."""
    window = stride, padding, dilation
    return convolve_transposed(
        3, x, weight, bias, *window, groups, data_format, output_padding, output_size
    )
