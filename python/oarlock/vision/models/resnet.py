"""Residual networks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock import nn
from oarlock._C import Tensor
from oarlock.vision.models._parts import classify
from oarlock.vision.models._weights import with_weights

__all__ = [
    "BasicBlock",
    "BottleneckBlock",
    "ResNet",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext50_64x4d",
    "resnext101_32x4d",
    "resnext101_64x4d",
    "resnext152_32x4d",
    "resnext152_64x4d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]

_BLOCKS_PER_STAGE = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


def _conv(
    inputs: int, outputs: int, size: int, stride: Any = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2D:
    padding = size // 2 * dilation
    return nn.Conv2D(inputs, outputs, size, stride, padding, dilation, groups, bias_attr=False)


class BasicBlock(nn.Layer):
    """Adds two 3x3 convolutions of its input to that input, or to its ``downsample``."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: Any = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        if (groups, base_width, dilation) != (1, 64, 1):
            raise NotImplementedError(
                "BasicBlock: only BottleneckBlock takes other groups, widths or dilations, got "
                f"groups={groups}, base_width={base_width} and dilation={dilation}"
            )
        norm = norm_layer or nn.BatchNorm2D
        self.conv1, self.bn1 = _conv(inplanes, planes, 3, stride), norm(planes)
        self.relu = nn.ReLU()
        self.conv2, self.bn2 = _conv(planes, planes, 3), norm(planes)
        self.downsample = downsample
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(change + (x if self.downsample is None else self.downsample(x)))


class BottleneckBlock(nn.Layer):
    """As ``BasicBlock``, but with one 3x3 convolution between two 1x1 that narrow and widen."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: Any = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2D
        inner, outer = planes * base_width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = _conv(inplanes, inner, 1), norm(inner)
        self.conv2, self.bn2 = _conv(inner, inner, 3, stride, groups, dilation), norm(inner)
        self.conv3, self.bn3 = _conv(inner, outer, 1), norm(outer)
        self.relu = nn.ReLU()
        self.downsample = downsample
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.relu(self.bn1(self.conv1(x)))
        change = self.bn3(self.conv3(self.relu(self.bn2(self.conv2(narrow)))))
        return self.relu(change + (x if self.downsample is None else self.downsample(x)))


class ResNet(nn.Layer):
    """Takes [N, 3, H, W]. With ``num_classes`` of 0 or less, it gives the last feature maps.

    ``width`` and ``groups`` are those of each bottleneck's 3x3 convolution, in the first stage.
    """

    def __init__(
        self,
        block: type[BasicBlock | BottleneckBlock],
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__()
        if depth not in _BLOCKS_PER_STAGE:
            raise KeyError(f"ResNet: depth={depth} is not one of {list(_BLOCKS_PER_STAGE)}")
        self.groups = groups
        self.base_width = width
        self.num_classes = num_classes
        self.with_pool = with_pool
        self.inplanes = 64
        self.dilation = 1
        self._norm_layer: Callable[[int], nn.Layer] = nn.BatchNorm2D
        self.conv1, self.bn1 = _conv(3, 64, 7, 2), nn.BatchNorm2D(64)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            self._make_layer(block, 64 << stage, count, 2 if stage else 1)
            for stage, count in enumerate(_BLOCKS_PER_STAGE[depth])
        )
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return classify(self, x, "avgpool", "fc")

    def _make_layer(
        self,
        block: type[BasicBlock | BottleneckBlock],
        planes: int,
        blocks: int,
        stride: int = 1,
        dilate: bool = False,
    ) -> nn.Sequential:
        inputs, outputs = self.inplanes, planes * block.expansion
        norm, dilation = self._norm_layer, self.dilation
        self.inplanes = outputs
        if dilate:  # As in Paddle, only the first block of the next stage is dilated.
            self.dilation, stride = dilation * stride, 1
        shortcut = None
        if (inputs, stride) != (outputs, 1):
            shortcut = nn.Sequential(_conv(inputs, outputs, 1, stride), norm(outputs))
        groups, width = self.groups, self.base_width
        stage = nn.Sequential(
            block(inputs, planes, stride, shortcut, groups, width, dilation, norm)
        )
        for _ in range(1, blocks):
            stage.append(block(outputs, planes, groups=groups, base_width=width, norm_layer=norm))
        return stage


def _resnet(name: str, depth: int, pretrained: bool, **options: Any) -> ResNet:
    model = ResNet(BasicBlock if depth < 50 else BottleneckBlock, depth, **options)
    return with_weights(model, name, pretrained)


def resnet18(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 18 layers, which takes the other arguments."""
    return _resnet("resnet18", 18, pretrained, **kwargs)


def resnet34(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 34 layers, which takes the other arguments."""
    return _resnet("resnet34", 34, pretrained, **kwargs)


def resnet50(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 50 layers, which takes the other arguments."""
    return _resnet("resnet50", 50, pretrained, **kwargs)


def resnet101(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 101 layers, which takes the other arguments."""
    return _resnet("resnet101", 101, pretrained, **kwargs)


def resnet152(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 152 layers, which takes the other arguments."""
    return _resnet("resnet152", 152, pretrained, **kwargs)


def resnext50_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 50 layers whose 3x3 convolutions have 32 groups."""
    return _resnet("resnext50_32x4d", 50, pretrained, groups=32, width=4, **kwargs)


def resnext50_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 50 layers whose 3x3 convolutions have 64 groups."""
    return _resnet("resnext50_64x4d", 50, pretrained, groups=64, width=4, **kwargs)


def resnext101_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 101 layers whose 3x3 convolutions have 32 groups."""
    return _resnet("resnext101_32x4d", 101, pretrained, groups=32, width=4, **kwargs)


def resnext101_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 101 layers whose 3x3 convolutions have 64 groups."""
    return _resnet("resnext101_64x4d", 101, pretrained, groups=64, width=4, **kwargs)


def resnext152_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 152 layers whose 3x3 convolutions have 32 groups."""
    return _resnet("resnext152_32x4d", 152, pretrained, groups=32, width=4, **kwargs)


def resnext152_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 152 layers whose 3x3 convolutions have 64 groups."""
    return _resnet("resnext152_64x4d", 152, pretrained, groups=64, width=4, **kwargs)


def wide_resnet50_2(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 50 layers whose bottlenecks are twice as wide."""
    return _resnet("wide_resnet50_2", 50, pretrained, width=128, **kwargs)


def wide_resnet101_2(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """The ``ResNet`` of 101 layers whose bottlenecks are twice as wide."""
    return _resnet("wide_resnet101_2", 101, pretrained, width=128, **kwargs)
