"""Layers that reorder channels, or trade them for resolution."""

from __future__ import annotations

from oarlock._C import Tensor, check_data_format
from oarlock.nn.functional.vision import channel_shuffle, pixel_shuffle, pixel_unshuffle
from oarlock.nn.layer.layers import Layer


class PixelShuffle(Layer):
    """``functional.pixel_shuffle`` with a fixed factor."""

    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        check_data_format("PixelShuffle", data_format, 2)
        self._upscale_factor = upscale_factor
        self._data_format = data_format
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return pixel_shuffle(x, self._upscale_factor, self._data_format)

    def extra_repr(self) -> str:
        layout = "" if self._data_format == "NCHW" else f", data_format={self._data_format}"
        return f"upscale_factor={self._upscale_factor}{layout}"


class PixelUnshuffle(Layer):
    """``functional.pixel_unshuffle`` with a fixed factor."""

    def __init__(
        self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        check_data_format("PixelUnshuffle", data_format, 2)
        self._downscale_factor = downscale_factor
        self._data_format = data_format
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return pixel_unshuffle(x, self._downscale_factor, self._data_format)

    def extra_repr(self) -> str:
        layout = "" if self._data_format == "NCHW" else f", data_format={self._data_format}"
        return f"downscale_factor={self._downscale_factor}{layout}"


class ChannelShuffle(Layer):
    """``functional.channel_shuffle`` with a fixed number of groups."""

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        check_data_format("ChannelShuffle", data_format, 2)
        self._groups = groups
        self._data_format = data_format
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return channel_shuffle(x, self._groups, self._data_format)

    def extra_repr(self) -> str:
        layout = "" if self._data_format == "NCHW" else f", data_format={self._data_format}"
        return f"groups={self._groups}{layout}"
