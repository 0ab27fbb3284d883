"""Trading channels for resolution."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.functional._window import is_channels_last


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
