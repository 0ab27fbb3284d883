"""Layers that drop whole channels."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.nn import functional as F
from oarlock.nn._layer import Layer


class _ChannelDropout(Layer):
    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self.p = p
        self.data_format = data_format

    def extra_repr(self) -> str:
        return f"p={self.p}, data_format={self.data_format}"


class Dropout2D(_ChannelDropout):
    """In training, zeroes each channel of each image with probability ``p``."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.data_format)


class Dropout3D(_ChannelDropout):
    """In training, zeroes each channel of each volume with probability ``p``."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p, data_format)

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.data_format)
