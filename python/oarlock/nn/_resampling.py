"""Layers that resize images, or move blocks of their pixels into the channels and back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oarlock._C import Tensor
from oarlock._overriding import alias_of
from oarlock.nn._layer import Layer
from oarlock.nn.functional._resampling import (
    Scales,
    fold,
    interpolate,
    pixel_shuffle,
    pixel_unshuffle,
    unfold,
)
from oarlock.nn.functional._window import Sizes, is_channels_last

if TYPE_CHECKING:
    from oarlock._typing import IntsLike


class Upsample(Layer):
    """``functional.interpolate`` with fixed settings."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: Scales | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size = size
        self.scale_factor = scale_factor
        self.mode = mode.lower()
        self.align_corners = align_corners
        self.align_mode = align_mode
        self.data_format = data_format
        self.recompute_scale_factor = recompute_scale_factor
        self.name = name

    def forward(self, x: Tensor) -> Tensor:
        sampling = self.mode, self.align_corners, self.align_mode
        return interpolate(
            x,
            self.size,
            self.scale_factor,
            *sampling,
            self.data_format,
            self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        target = "size" if self.scale_factor is None else "scale_factor"
        shown = target, "mode", "align_corners", "align_mode", "data_format"
        return ", ".join(f"{name}={getattr(self, name)}" for name in shown)


class UpsamplingNearest2D(Upsample):
    """``Upsample`` of images, by the nearest pixel."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: Scales | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "nearest", data_format=data_format, name=name)


class UpsamplingBilinear2D(Upsample):
    """``Upsample`` of images, bilinear and with aligned corners."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: Scales | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True, data_format=data_format, name=name)


class _Patches(Layer):
    def __init__(
        self,
        kernel_sizes: Sizes,
        dilations: Sizes = 1,
        paddings: Sizes = 0,
        strides: Sizes = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.kernel_sizes = kernel_sizes
        self.dilations = dilations
        self.paddings = paddings
        self.strides = strides
        self.name = name

    def extra_repr(self) -> str:
        return (
            f"kernel_size={self.kernel_sizes}, dilation={self.dilations}, "
            f"padding={self.paddings}, stride={self.strides}"
        )


class Unfold(_Patches):
    """``functional.unfold`` with fixed settings."""

    def forward(self, input: Tensor) -> Tensor:
        return unfold(input, self.kernel_sizes, self.strides, self.paddings, self.dilations)


class Fold(_Patches):
    """``functional.fold`` with fixed settings."""

    output_size = alias_of("output_sizes")
    kernel_size = alias_of("kernel_sizes")
    dilation = alias_of("dilations")
    padding = alias_of("paddings")
    stride = alias_of("strides")

    def __init__(
        self,
        output_sizes: Sizes,
        kernel_sizes: Sizes,
        dilations: Sizes = 1,
        paddings: Sizes = 0,
        strides: Sizes = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_sizes, dilations, paddings, strides, name)
        self.output_sizes = output_sizes

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_sizes, self.strides, self.paddings, self.dilations
        return fold(input, self.output_sizes, *window)


class PixelShuffle(Layer):
    """``functional.pixel_shuffle`` with a fixed factor."""

    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        is_channels_last("PixelShuffle", data_format, 2)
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
        is_channels_last("PixelUnshuffle", data_format, 2)
        self._downscale_factor = downscale_factor
        self._data_format = data_format
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return pixel_unshuffle(x, self._downscale_factor, self._data_format)

    def extra_repr(self) -> str:
        layout = "" if self._data_format == "NCHW" else f", data_format={self._data_format}"
        return f"downscale_factor={self._downscale_factor}{layout}"
