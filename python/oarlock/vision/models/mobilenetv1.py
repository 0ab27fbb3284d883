"""A small network of depthwise separable convolutions."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._C import Tensor
from oarlock.vision.models._parts import (
    classify,
    conv_norm,
)
from oarlock.vision.models._weights import with_weights

# The outputs and the stride of each block.
_BLOCKS = {
    **{"conv2_1": (64, 1), "conv2_2": (128, 2), "conv3_1": (128, 1), "conv3_2": (256, 2)},
    **{"conv4_1": (256, 1), "conv4_2": (512, 2)},
    **{f"conv5_{at}": (512, 1) for at in range(1, 6)},
    **{"conv5_6": (1024, 2), "conv6": (1024, 1)},
}


class MobileNetV1(nn.Layer):
    """Takes [N, 3, H, W]. With ``num_classes`` of 0 or less, it gives the last feature maps.

    ``scale`` multiplies the number of channels.
    """

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.scale = scale
        self.num_classes = num_classes
        self.with_pool = with_pool
        width = int(32 * scale)
        self.conv1 = conv_norm(3, width, 3, 2)
        for name, (outputs, stride) in _BLOCKS.items():
            depthwise = "_depthwise_conv", conv_norm(width, width, 3, stride, groups=width)
            pointwise = "_pointwise_conv", conv_norm(width, width := int(outputs * scale))
            self.add_sublayer(name, nn.Sequential(depthwise, pointwise))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(width, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        for name in ("conv1", *_BLOCKS):
            x = getattr(self, name)(x)
        return classify(self, x, "pool2d_avg", "fc")


def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """``MobileNetV1``, which takes the other arguments."""
    return with_weights(MobileNetV1(scale, **kwargs), f"mobilenet_v1_x{scale:g}", pretrained)
