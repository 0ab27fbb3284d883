"""Dropout, padding and resizing."""

from __future__ import annotations

import math
from collections.abc import Sequence, Sized
from typing import Any, TypeAlias

from oarlock import _C
from oarlock._arguments import (
    MOST_AXES,
    check_tensor,
    check_text,
    first_items,
    keyword_alias,
    quote,
)
from oarlock._C import Tensor
from oarlock._C.api.nn.functional.common import *
from oarlock._typing import IntsLike, ScalarLike
from oarlock.nn.functional._window import (
    FORMATS,
    Sizes,
    is_listed,
    to_channels_first,
    to_channels_last,
)


def _drop_channels(x: Tensor, p: float, training: bool, data_format: str, axes: str) -> Tensor:
    caller = f"dropout{len(axes)}d"
    formats = (f"NC{axes}", f"N{axes}C")
    if data_format not in formats:
        raise ValueError(f"{caller}: data_format must be in {formats}, got {quote(data_format)}")
    check_tensor(caller, x)
    if x.ndim != len(data_format):
        raise ValueError(f"{caller}: x must have {len(data_format)} axes, got {x.shape}")
    return _C.dropout(x, p, [0, data_format.index("C")], training)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zeroes each channel of each image with probability ``p``, and scales the others up."""
    return _drop_channels(x, p, training, data_format, "HW")


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """As ``dropout2d``, for volumes."""
    return _drop_channels(x, p, training, data_format, "DHW")


_PAD_MODES = ("constant", "reflect", "replicate", "circular")
_MOST_WIDTHS = 2 * MOST_AXES


def _pairs(widths: Any) -> list[list[Any]]:
    if isinstance(widths, Sized) and len(widths) > _MOST_WIDTHS:
        raise ValueError(f"pad: {len(widths)} widths are too many for any tensor")
    is_readable = getattr(widths, "ndim", 0) and _C.recorder() is None
    listed = widths.tolist() if is_readable else list(widths)
    if len(listed) % 2:
        raise ValueError(f"pad: every axis needs two widths, got {listed}")
    return [listed[i : i + 2] for i in range(0, len(listed), 2)]


@keyword_alias("input", "x")
def pad(
    x: Tensor,
    pad: IntsLike,
    mode: str = "constant",
    value: ScalarLike = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Extends axes by the widths in ``pad``, two for each. A negative width cuts elements off.

    With a pair for every axis, they run from the first, or from the last without
    ``pad_from_left_axis``. With a pair for each spatial axis of ``data_format``, they run from the
    last of those: ``[left, right, top, bottom]``. Any other number runs from the last axis.

    The border holds ``value``, or for spatial axes only, elements of ``x``: mirrored ("reflect"),
    the outermost ("replicate"), or those of the other end ("circular").
    """
    if mode not in _PAD_MODES:
        raise AssertionError(f"pad: mode must be in {_PAD_MODES}, got {quote(mode)}")
    check_tensor("pad", x)
    pairs, axes = _pairs(pad), x.ndim - 2
    is_spatial = axes in FORMATS and len(pairs) == axes
    if mode != "constant" and not is_spatial:
        error = ValueError if axes in FORMATS else AssertionError
        raise error(
            f"pad: {mode} padding takes 3 to 5 axes, and two widths for each spatial one; got the "
            f"shape {list(x.shape)} and {2 * len(pairs)} widths"
        )
    if len(pairs) > x.ndim:
        raise ValueError(f"pad: {2 * len(pairs)} widths are too many for the shape {list(x.shape)}")
    if len(pairs) < x.ndim or not pad_from_left_axis:
        pairs.reverse()
    channels_last = False
    if is_spatial and data_format is not None:
        check_text("pad", "data_format", data_format)
        if data_format.upper() not in FORMATS[axes]:
            raise AssertionError(
                f"pad: data_format must be in {FORMATS[axes]}, got {quote(data_format)}"
            )
        channels_last = data_format.upper() == FORMATS[axes][1]
    widths = [0, 0] * (x.ndim - len(pairs)) + [end for pair in pairs for end in pair]
    if not channels_last:
        return _C.pad(x, widths, mode, value)
    if mode == "constant":
        return _C.pad(x, [*widths[2:], 0, 0], mode, value)
    return to_channels_last(_C.pad(to_channels_first(x), widths, mode))


def zeropad2d(
    x: Tensor, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Surrounds images with zeros, ``[left, right, top, bottom]`` wide."""
    return pad(x, padding, data_format=data_format)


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
