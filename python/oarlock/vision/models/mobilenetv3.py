"""Small networks of inverted residual blocks, some of which weigh their channels."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock import nn
from oarlock._C import Tensor
from oarlock.vision.models._parts import (
    classify,
    conv_norm,
    round_channels,
)
from oarlock.vision.models._weights import with_weights

# A block's kernel, inner and outer channels, whether it weighs channels, activation and stride.
_Row = tuple[int, int, int, bool, Callable[[], nn.Layer], int]
_SMALL: list[_Row] = [
    (3, 16, 16, True, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 2),
    (3, 88, 24, False, nn.ReLU, 1),
    (5, 96, 40, True, nn.Hardswish, 2),
    *[(5, 240, 40, True, nn.Hardswish, 1)] * 2,
    (5, 120, 48, True, nn.Hardswish, 1),
    (5, 144, 48, True, nn.Hardswish, 1),
    (5, 288, 96, True, nn.Hardswish, 2),
    *[(5, 576, 96, True, nn.Hardswish, 1)] * 2,
]
_LARGE: list[_Row] = [
    (3, 16, 16, False, nn.ReLU, 1),
    (3, 64, 24, False, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 1),
    (5, 72, 40, True, nn.ReLU, 2),
    *[(5, 120, 40, True, nn.ReLU, 1)] * 2,
    (3, 240, 80, False, nn.Hardswish, 2),
    (3, 200, 80, False, nn.Hardswish, 1),
    *[(3, 184, 80, False, nn.Hardswish, 1)] * 2,
    (3, 480, 112, True, nn.Hardswish, 1),
    (3, 672, 112, True, nn.Hardswish, 1),
    (5, 672, 160, True, nn.Hardswish, 2),
    *[(5, 960, 160, True, nn.Hardswish, 1)] * 2,
]


_conv = functools.partial(conv_norm, norm=lambda count: nn.BatchNorm2D(count, 0.99, 1e-3))


class _SqueezeExcitation(nn.Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = round_channels(width // 4)
        self.avgpool = nn.AdaptiveAvgPool2D(1)
        self.fc1, self.fc2 = nn.Conv2D(width, narrow, 1), nn.Conv2D(narrow, width, 1)
        self.activation, self.scale_activation = nn.ReLU(), nn.Hardsigmoid()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x)))))


class _Block(nn.Layer):
    def __init__(self, inputs: int, row: _Row, scale: float) -> None:
        super().__init__()
        size, inner, outputs, weighs, activation, stride = row
        inner, self.outputs = round_channels(inner * scale), round_channels(outputs * scale)
        self.use_res_connect = stride == 1 and inputs == self.outputs
        if inner != inputs:
            self.expand_conv = _conv(inputs, inner, activation=activation)
        self.bottleneck_conv = _conv(
            inner, inner, size, stride, groups=inner, activation=activation
        )
        if weighs:
            self.mid_se = _SqueezeExcitation(inner)
        self.linear_conv = _conv(inner, self.outputs, activation=None)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.children():
            y = layer(y)
        return x + y if self.use_res_connect else y


class _MobileNetV3(nn.Layer):
    def __init__(
        self, rows: list[_Row], hidden: int, scale: float, num_classes: int, with_pool: bool
    ) -> None:
        super().__init__()
        self.scale = scale
        self.num_classes = num_classes
        self.with_pool = with_pool
        self.last_channel = round_channels(hidden * scale)
        width = round_channels(16 * scale)
        self.conv = _conv(3, width, 3, 2, activation=nn.Hardswish)
        self.blocks = nn.Sequential()
        for row in rows:
            self.blocks.append(block := _Block(width, row, scale))
            width = block.outputs
        self.lastconv_out_channels = 6 * width
        self.lastconv = _conv(width, 6 * width, activation=nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            first = nn.Linear(6 * width, self.last_channel), nn.Hardswish(), nn.Dropout(0.2)
            self.classifier = nn.Sequential(*first, nn.Linear(self.last_channel, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return classify(self, self.lastconv(self.blocks(self.conv(x))), "avgpool", "classifier")


class MobileNetV3Small(_MobileNetV3):
    """The form of 11 blocks. It takes the arguments of ``MobileNetV2``."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_SMALL, 1024, scale, num_classes, with_pool)


def mobilenet_v3_small(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Small:
    """``MobileNetV3Small``, which takes the other arguments."""
    return with_weights(
        MobileNetV3Small(scale, **kwargs), f"mobilenet_v3_small_x{scale:g}", pretrained
    )


class MobileNetV3Large(_MobileNetV3):
    """The form of 15 blocks. It takes the arguments of ``MobileNetV2``."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_LARGE, 1280, scale, num_classes, with_pool)


def mobilenet_v3_large(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Large:
    """``MobileNetV3Large``, which takes the other arguments."""
    return with_weights(
        MobileNetV3Large(scale, **kwargs), f"mobilenet_v3_large_x{scale:g}", pretrained
    )
