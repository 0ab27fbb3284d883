"""Networks in which each layer sees the results of all before it."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._C import Tensor, concat
from oarlock.vision.models._parts import (
    classify,
    scaled_dropout,
    uniform,
)
from oarlock.vision.models._weights import with_weights

_LAYERS_PER_BLOCK = {
    121: (6, 12, 24, 16),
    161: (6, 12, 36, 24),
    169: (6, 12, 32, 32),
    201: (6, 12, 48, 32),
    264: (6, 12, 64, 48),
}


def _norm_then_conv(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(
        ("_batch_norm", nn.BatchNorm(inputs, act="relu")),
        ("_conv", nn.Conv2D(inputs, outputs, size, padding=size // 2, bias_attr=False)),
    )


class _DenseLayer(nn.Layer):
    def __init__(self, inputs: int, inner: int, growth: int, dropout: float) -> None:
        super().__init__()
        self.bn_ac_func1 = _norm_then_conv(inputs, inner, 1)
        self.bn_ac_func2 = _norm_then_conv(inner, growth, 3)
        self.dropout_func = scaled_dropout(dropout) if dropout else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return concat([x, self.dropout_func(self.bn_ac_func2(self.bn_ac_func1(x)))], 1)


class DenseNet(nn.Layer):
    """Takes [N, 3, H, W]. With ``num_classes`` of 0 or less, it gives the last feature maps.

    Each layer's bottleneck is ``bn_size`` times as wide as what the layer adds.
    """

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if layers not in _LAYERS_PER_BLOCK:
            raise AssertionError(f"DenseNet: layers={layers} is not in {list(_LAYERS_PER_BLOCK)}")
        self.num_classes = num_classes
        self.with_pool = with_pool
        width, growth = (96, 48) if layers == 161 else (64, 32)
        self.conv1_func = nn.Sequential(
            ("_conv", nn.Conv2D(3, width, 7, 2, 3, bias_attr=False)),
            ("_batch_norm", nn.BatchNorm(width, act="relu")),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        self._stages: list[str] = []
        for stage, count in enumerate(_LAYERS_PER_BLOCK[layers], 2):
            block = self._add_stage(f"db_conv_{stage}")
            for at in range(1, count + 1):
                layer = _DenseLayer(width, bn_size * growth, growth, dropout)
                block.add_sublayer(f"conv{stage}_{at}", layer)
                width += growth
            if stage < 5:
                transition = self._add_stage(f"tr_conv{stage}_blk")
                transition.add_sublayer("conv_ac_func", _norm_then_conv(width, width // 2, 1))
                transition.add_sublayer("pool2d_avg", nn.AvgPool2D(2, 2))
                width //= 2
        self.batch_norm = nn.BatchNorm(width, act="relu")
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(width, num_classes, uniform(width))

    def _add_stage(self, name: str) -> nn.Layer:
        self._stages.append(name)
        return self.add_sublayer(name, nn.Sequential())

    def forward(self, input: Tensor) -> Tensor:
        x = self.pool2d_max(self.conv1_func(input))
        for name in self._stages:
            x = getattr(self, name)(x)
        return classify(self, self.batch_norm(x), "pool2d_avg", "out")


def densenet121(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """The ``DenseNet`` of 121 layers, which takes the other arguments."""
    return with_weights(DenseNet(121, **kwargs), "densenet121", pretrained)


def densenet161(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """The ``DenseNet`` of 161 layers, which takes the other arguments."""
    return with_weights(DenseNet(161, **kwargs), "densenet161", pretrained)


def densenet169(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """The ``DenseNet`` of 169 layers, which takes the other arguments."""
    return with_weights(DenseNet(169, **kwargs), "densenet169", pretrained)


def densenet201(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """The ``DenseNet`` of 201 layers, which takes the other arguments."""
    return with_weights(DenseNet(201, **kwargs), "densenet201", pretrained)


def densenet264(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """The ``DenseNet`` of 264 layers, which takes the other arguments."""
    return with_weights(DenseNet(264, **kwargs), "densenet264", pretrained)
