"""Padding."""

from __future__ import annotations

from collections.abc import Sized
from typing import TYPE_CHECKING, Any

from oarlock import _C
from oarlock._arguments import MOST_AXES, check_tensor, check_text, keyword_alias, quote
from oarlock._C import Tensor
from oarlock.nn.functional._window import FORMATS, to_channels_first, to_channels_last

if TYPE_CHECKING:
    from oarlock._typing import IntsLike, ScalarLike

_MODES = ("constant", "reflect", "replicate", "circular")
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
    if mode not in _MODES:
        raise AssertionError(f"pad: mode must be in {_MODES}, got {quote(mode)}")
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
