"""A small network of inverted residual blocks."""

from __future__ import annotations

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

# The expansion, the outputs, the number of blocks and the first stride of each stage.
_STAGES = (
    *((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)),
    *((6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)),
)


class InvertedResidual(nn.Layer):
    """Widens, convolves each channel, and narrows. If the shape stays, it adds its input."""

    def __init__(
        self,
        inp: int,
        oup: int,
        stride: int,
        expand_ratio: float,
        norm_layer: Callable[[int], nn.Layer] = nn.BatchNorm2D,
    ) -> None:
        super().__init__()
        self.stride = stride
        self.use_res_connect = stride == 1 and inp == oup
        inner = round(inp * expand_ratio)
        options: Any = {"activation": nn.ReLU6, "norm": norm_layer}
        self.conv = nn.Sequential(
            *([] if expand_ratio == 1 else [conv_norm(inp, inner, **options)]),
            conv_norm(inner, inner, 3, stride, groups=inner, **options),
            *conv_norm(inner, oup, activation=None, norm=norm_layer),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Layer):
    """Takes [N, 3, H, W]. With ``num_classes`` of 0 or less, it gives the last feature maps.

    ``scale`` multiplies the number of channels.
    """

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.with_pool = with_pool
        self.last_channel = round_channels(1280 * max(1.0, scale))
        width = round_channels(32 * scale)
        self.features = nn.Sequential(conv_norm(3, width, 3, 2, activation=nn.ReLU6))
        for expansion, outputs, count, first_stride in _STAGES:
            for stride in [first_stride] + [1] * (count - 1):
                inputs, width = width, round_channels(outputs * scale)
                self.features.append(InvertedResidual(inputs, width, stride, expansion))
        self.features.append(conv_norm(width, self.last_channel, activation=nn.ReLU6))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            head = nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)
            self.classifier = nn.Sequential(*head)

    def forward(self, x: Tensor) -> Tensor:
        return classify(self, self.features(x), "pool2d_avg", "classifier")


def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """``MobileNetV2``, which takes the other arguments."""
    return with_weights(MobileNetV2(scale, **kwargs), f"mobilenet_v2_x{scale:g}", pretrained)
