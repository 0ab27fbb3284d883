"""Resizing images, and moving blocks of their pixels into the channels and back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock import _C
from oarlock._arguments import check_tensor, check_text, first_items, keyword_alias, quote
from oarlock._C import Tensor
from oarlock.nn.functional._window import (
    FORMATS,
    Sizes,
    is_channels_last,
    is_listed,
    to_channels_first,
    to_channels_last,
)

if TYPE_CHECKING:
    from oarlock._typing import IntsLike

Scales: TypeAlias = float | Sequence[float | Tensor] | Tensor

# The numbers of spatial axes that each mode takes.
_MODES = {
    "nearest": (1, 2, 3),
    "area": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "trilinear": (3,),
}
_FORMATS = FORMATS | {1: ("NCW", "NWC")}


def _for_each_axis(name: str, setting: Any, axes: int) -> list[Any]:
    listed = first_items(setting, axes) if is_listed(setting) else [setting] * axes
    if len(listed) != axes:
        raise ValueError(f"interpolate: {name} must be a number or {axes} of them, got {setting}")
    return listed


def _whole(size: Any) -> Any:
    """An int, or while ``jit.save`` records, what stands for one."""
    if isinstance(size, Tensor) and _C.recorder() is not None:
        return size.astype("int64")
    return size if isinstance(size, int) else int(size)


def _real(scale: Any) -> float:
    """Unlike ``float``, this lets ``jit.save`` follow a scale that comes from sizes."""
    scale = scale.item() if isinstance(scale, Tensor) else scale
    return scale * 1.0 if isinstance(scale, (int, float)) else float(scale)


def _target(x: Tensor, size: Any, scale_factor: Any) -> tuple[list[Any], list[float]]:
    """The spatial sizes of the result, and the scales if those gave them."""
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: give either size or scale_factor")
    if size is not None:
        sizes = [_whole(n) for n in _for_each_axis("size", size, x.ndim - 2)]
        if any(isinstance(n, int) and n <= 0 for n in sizes):
            raise AssertionError(f"interpolate: size must be positive, got {sizes}")
        return sizes, []
    scales = [_real(scale) for scale in _for_each_axis("scale_factor", scale_factor, x.ndim - 2)]
    if not all(0 < scale < math.inf for scale in scales):
        raise ValueError(f"interpolate: scale_factor must be positive and finite, got {scales}")
    sizes = [math.floor(x.shape[axis] * scale) for axis, scale in enumerate(scales, 2)]
    if any(n <= 0 for n in sizes):
        raise ValueError(f"interpolate: scale_factor {scales} leaves nothing of {list(x.shape)}")
    return sizes, scales


@keyword_alias("input", "x")
def interpolate(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resizes the spatial axes to ``size``, or by ``scale_factor``, rounding down.

    ``mode`` is "nearest", "area" (adaptive average pooling), or by the number of spatial axes
    "linear", "bilinear" or "bicubic", and "trilinear". ``align_corners`` matches the centres of the
    outermost pixels. Otherwise their outer edges match, or for the linear modes with
    ``align_mode=1``, the first centres alone. ``recompute_scale_factor`` samples by the ratio of
    the rounded sizes. ``antialias`` widens the two-dimensional kernels when shrinking.
    """
    check_tensor("interpolate", x)
    check_text("interpolate", "mode", mode)
    mode, axes = mode.lower(), x.ndim - 2
    if mode not in _MODES:
        raise ValueError(f"interpolate: mode must be in {tuple(_MODES)}, got {quote(mode)}")
    if axes not in _MODES[mode]:
        ranks = " or ".join(str(count + 2) for count in _MODES[mode])
        raise ValueError(f"interpolate: mode {quote(mode)} takes {ranks} axes, got {list(x.shape)}")
    data_format = data_format or _FORMATS[axes][0]
    check_text("interpolate", "data_format", data_format)
    data_format = data_format.upper()
    if data_format not in _FORMATS[axes]:
        raise ValueError(
            f"interpolate: data_format must be in {_FORMATS[axes]}, got {quote(data_format)}"
        )
    if not isinstance(align_corners, bool):
        raise TypeError(f"interpolate: align_corners must be a bool, got {quote(align_corners)}")
    if align_mode not in (0, 1):
        raise ValueError(f"interpolate: align_mode must be 0 or 1, got {quote(align_mode)}")
    if align_corners and mode == "nearest":
        raise ValueError("interpolate: align_corners does not go with mode 'nearest'")
    if antialias and _MODES[mode] != (2,):
        raise ValueError(
            f"interpolate: antialias needs mode 'bilinear' or 'bicubic', got {quote(mode)}"
        )
    if recompute_scale_factor and size is not None:
        raise ValueError("interpolate: recompute_scale_factor does not go with size")
    channels_last = data_format[-1] == "C"
    x = to_channels_first(x) if channels_last else x
    sizes, scales = _target(x, size, scale_factor)
    if mode == "area":
        y = _C.adaptive_avg_pool(x, sizes)
    else:
        scales = [] if recompute_scale_factor else scales
        y = _C.interpolate(x, sizes, mode, align_corners, align_mode, antialias, *scales)
    return to_channels_last(y) if channels_last else y


def upsample(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """``interpolate``, with fewer options."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def _by_axis(paddings: Sizes) -> Sizes:
    if isinstance(paddings, Sequence) and len(paddings) == 4:
        top, left, bottom, right = paddings
        return top, bottom, left, right
    return paddings


def unfold(
    x: Tensor,
    kernel_sizes: Sizes,
    strides: Sizes = 1,
    paddings: Sizes = 0,
    dilations: Sizes = 1,
    name: str | None = None,
) -> Tensor:
    """The windows that a convolution reads, as ``[batch, channels * kernel elements, windows]``.

    Four ``paddings`` are ``[top, left, bottom, right]``.
    """
    check_tensor("unfold", x)
    if x.ndim != 4:
        raise AssertionError(f"unfold: x must have 4 axes, got the shape {list(x.shape)}")
    return _C.unfold_images(x, kernel_sizes, strides, _by_axis(paddings), dilations)


def fold(
    x: Tensor,
    output_sizes: Sizes,
    kernel_sizes: Sizes,
    strides: Sizes = 1,
    paddings: Sizes = 0,
    dilations: Sizes = 1,
    name: str | None = None,
) -> Tensor:
    """Puts the windows of ``unfold`` back into images, and sums them where they overlap."""
    sizes: Any = output_sizes if is_listed(output_sizes) else [output_sizes] * 2
    return _C.fold_images(x, sizes, kernel_sizes, strides, _by_axis(paddings), dilations)


def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Turns each run of ``upscale_factor ** 2`` channels into a square block of pixels."""
    return _C.pixel_shuffle(x, upscale_factor, is_channels_last("pixel_shuffle", data_format, 2))


def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The inverse of ``pixel_shuffle``."""
    channels_last = is_channels_last("pixel_unshuffle", data_format, 2)
    return _C.pixel_unshuffle(x, downscale_factor, channels_last)
