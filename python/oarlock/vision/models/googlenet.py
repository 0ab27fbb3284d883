"""The first Inception network."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._C import Tensor, concat
from oarlock.nn.functional import relu
from oarlock.vision.models._parts import (
    classify,
    scaled_dropout,
    uniform,
)
from oarlock.vision.models._weights import with_weights


def _conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2D(inputs, outputs, size, stride, size // 2, bias_attr=False)
    return nn.Sequential(("_conv", conv))


class _Inception(nn.Layer):
    def __init__(
        self, inputs: int, one: int, to_three: int, three: int, to_five: int, five: int, pooled: int
    ) -> None:
        super().__init__()
        self._conv1 = _conv(inputs, one)
        self._conv3r, self._conv3 = _conv(inputs, to_three), _conv(to_three, three, 3)
        self._conv5r, self._conv5 = _conv(inputs, to_five), _conv(to_five, five, 5)
        self._pool, self._convprj = nn.MaxPool2D(3, 1, 1), _conv(inputs, pooled)

    def forward(self, x: Tensor) -> Tensor:
        wide = self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return relu(concat([self._conv1(x), *wide, self._convprj(self._pool(x))], 1))


def _auxiliary(width: int, num_classes: int) -> tuple[nn.Layer, ...]:
    return (
        _conv(width, 128),
        nn.Linear(1152, 1024, uniform(2048 / 3)),
        scaled_dropout(0.7),
        nn.Linear(1024, num_classes, uniform(1024 / 3)),
    )


class GoogLeNet(nn.Layer):
    """Takes [N, 3, 224, 224], and gives its own scores and those of two auxiliary heads.

    With ``num_classes`` of 0 or less, it gives the three feature maps that the heads would take.
    """

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.with_pool = with_pool
        self._conv, self._pool = _conv(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _conv(64, 64), _conv(64, 192, 3)
        self._ince3a = _Inception(192, 64, 96, 128, 16, 32, 32)
        self._ince3b = _Inception(256, 128, 128, 192, 32, 96, 64)
        self._ince4a = _Inception(480, 192, 96, 208, 16, 48, 64)
        self._ince4b = _Inception(512, 160, 112, 224, 24, 64, 64)
        self._ince4c = _Inception(512, 128, 128, 256, 24, 64, 64)
        self._ince4d = _Inception(512, 112, 144, 288, 32, 64, 64)
        self._ince4e = _Inception(528, 256, 160, 320, 32, 128, 128)
        self._ince5a = _Inception(832, 256, 160, 320, 32, 128, 128)
        self._ince5b = _Inception(832, 384, 192, 384, 48, 128, 128)
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1, self._pool_o2 = nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop = scaled_dropout(0.4)
            self._fc_out = nn.Linear(1024, num_classes, uniform(1024 / 3))
            self._conv_o1, self._fc_o1, self._drop_o1, self._out1 = _auxiliary(512, num_classes)
            self._conv_o2, self._fc_o2, self._drop_o2, self._out2 = _auxiliary(528, num_classes)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs)))))
        first = self._ince4a(self._pool(self._ince3b(self._ince3a(x))))
        second = self._ince4d(self._ince4c(self._ince4b(first)))
        x = self._ince5b(self._ince5a(self._pool(self._ince4e(second))))
        if self.with_pool:
            first, second = self._pool_o1(first), self._pool_o2(second)
        if self.num_classes > 0:
            first = self._out1(self._drop_o1(relu(self._fc_o1(self._conv_o1(first).flatten(1)))))
            # As in Paddle, this head has no ReLU.
            second = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(second).flatten(1))))
        return classify(self, x, "_pool_5", "_drop", "_fc_out"), first, second


def googlenet(pretrained: bool = False, **kwargs: Any) -> GoogLeNet:
    """``GoogLeNet``, which takes the other arguments."""
    return with_weights(GoogLeNet(**kwargs), "googlenet", pretrained)
