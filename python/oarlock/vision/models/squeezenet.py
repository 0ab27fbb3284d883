"""Small networks that narrow the maps before each 3x3 convolution."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._C import Tensor, concat
from oarlock.nn.functional import relu
from oarlock.vision.models._parts import (
    scaled_dropout,
)
from oarlock.vision.models._weights import with_weights

# The first convolution's outputs, size, stride and padding; and the blocks that a pool precedes.
_VERSIONS = {"1.0": ((96, 7, 2, 0), (1, 4, 8)), "1.1": ((64, 3, 2, 1), (1, 3, 5))}


def _conv(inputs: int, outputs: int, size: int) -> nn.Sequential:
    conv = nn.Conv2D(inputs, outputs, size, padding=size // 2)
    return nn.Sequential(("_conv", conv), ("relu", nn.ReLU()))


class _Fire(nn.Layer):
    def __init__(self, inputs: int, narrow: int) -> None:
        super().__init__()
        self._conv = _conv(inputs, narrow, 1)
        self._conv_path1 = _conv(narrow, 4 * narrow, 1)
        self._conv_path2 = _conv(narrow, 4 * narrow, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self._conv(x)
        return concat([self._conv_path1(x), self._conv_path2(x)], 1)


class SqueezeNet(nn.Layer):
    """Takes [N, 3, H, W]. With ``num_classes`` of 0 or less, it gives the last features.

    ``version`` is "1.0" or "1.1".
    """

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        if version not in _VERSIONS:
            raise AssertionError(f"SqueezeNet: version={version!r} is not one of {list(_VERSIONS)}")
        self.version = version
        self.num_classes = num_classes
        self.with_pool = with_pool
        first, self._pooled = _VERSIONS[version]
        self._conv, self._pool = nn.Conv2D(3, *first), nn.MaxPool2D(3, 2)
        width = first[0]
        for at, narrow in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 1):
            self.add_sublayer(f"_conv{at}", _Fire(width, narrow))
            width = 8 * narrow
        if num_classes > 0:
            self._drop, self._conv9 = scaled_dropout(0.5), nn.Conv2D(width, num_classes, 1)
        self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = relu(self._conv(inputs))
        for at in range(1, 9):
            x = getattr(self, f"_conv{at}")(self._pool(x) if at in self._pooled else x)
        x = self._conv9(self._drop(x)) if self.num_classes > 0 else x
        return self._avg_pool(relu(x)).flatten(1) if self.with_pool else x


def squeezenet1_0(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """Version 1.0 of ``SqueezeNet``, which takes the other arguments."""
    return with_weights(SqueezeNet("1.0", **kwargs), "squeezenet1_0", pretrained)


def squeezenet1_1(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """Version 1.1 of ``SqueezeNet``, which takes the other arguments."""
    return with_weights(SqueezeNet("1.1", **kwargs), "squeezenet1_1", pretrained)
