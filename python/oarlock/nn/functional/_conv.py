"""Convolution."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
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
    function = _C.conv1d if axes == 1 else _C.conv2d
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

    ``data_format`` is "NCHW" or "NHWC". In both, the result has its channels innermost in memory.
    """
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format)
