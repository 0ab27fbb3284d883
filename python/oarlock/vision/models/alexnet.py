"""AlexNet, in its form for one device."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._C import Tensor
from oarlock.nn.functional import relu
from oarlock.vision.models._parts import (
    scaled_dropout,
    uniform,
)
from oarlock.vision.models._weights import with_weights


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, padding: int = 1) -> nn.Conv2D:
    weight, bias = uniform(inputs * size**2), uniform(inputs * size**2)
    return nn.Conv2D(inputs, outputs, size, stride, padding, weight_attr=weight, bias_attr=bias)


def _pooled(conv: nn.Conv2D) -> nn.Sequential:
    return nn.Sequential(("_conv", conv), ("relu", nn.ReLU()), ("_pool", nn.MaxPool2D(3, 2)))


class AlexNet(nn.Layer):
    """Takes [N, 3, 224, 224]. With ``num_classes`` of 0 or less, it gives the last feature maps."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self._conv1 = _pooled(_conv(3, 64, 11, 4, 2))
        self._conv2 = _pooled(_conv(64, 192, 5, 1, 2))
        self._conv3, self._conv4 = _conv(192, 384, 3), _conv(384, 256, 3)
        self._conv5 = _pooled(_conv(256, 256, 3))
        if num_classes > 0:
            self._drop1, self._drop2 = scaled_dropout(0.5), scaled_dropout(0.5)
            self._fc6, self._fc7, self._fc8 = (
                nn.Linear(*sizes, uniform(9216), uniform(9216))
                for sizes in [(9216, 4096), (4096, 4096), (4096, num_classes)]
            )

    def forward(self, inputs: Tensor) -> Tensor:
        x = relu(self._conv3(self._conv2(self._conv1(inputs))))
        x = self._conv5(relu(self._conv4(x)))
        if self.num_classes <= 0:
            return x
        x = relu(self._fc6(self._drop1(x.flatten(1))))
        return self._fc8(relu(self._fc7(self._drop2(x))))


def alexnet(pretrained: bool = False, **kwargs: Any) -> AlexNet:
    """``AlexNet``, which takes the other arguments."""
    return with_weights(AlexNet(**kwargs), "alexnet", pretrained)
