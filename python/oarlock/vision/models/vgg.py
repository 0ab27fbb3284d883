"""Plain stacks of 3x3 convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import nn
from oarlock._C import Tensor
from oarlock.vision.models._parts import (
    classify,
)
from oarlock.vision.models._weights import with_weights

_CONVS_PER_STAGE = {
    11: (1, 1, 2, 2, 2),
    13: (2, 2, 2, 2, 2),
    16: (2, 2, 3, 3, 3),
    19: (2, 2, 4, 4, 4),
}


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """The ``features`` of a ``VGG``: a convolution for each number, and a pool for each "M"."""
    layers: list[nn.Layer] = []
    width = 3
    for step in cfg:
        if step == "M":
            layers.append(nn.MaxPool2D(2, 2))
        else:
            layers.append(nn.Conv2D(width, width := int(step), 3, padding=1))
            layers += [nn.BatchNorm2D(width), nn.ReLU()] if batch_norm else [nn.ReLU()]
    return nn.Sequential(*layers)


class VGG(nn.Layer):
    """Classifies the 512 maps that ``features`` gives, unless ``num_classes`` is 0 or less."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.features = features
        self.num_classes = num_classes
        self.with_pool = with_pool
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((7, 7))
        if num_classes > 0:
            self.classifier = nn.Sequential(
                *(nn.Linear(512 * 7 * 7, 4096), nn.ReLU(), nn.Dropout()),
                *(nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout()),
                nn.Linear(4096, num_classes),
            )

    def forward(self, x: Tensor) -> Tensor:
        return classify(self, self.features(x), "avgpool", "classifier")


def _vgg(depth: int, pretrained: bool, batch_norm: bool, options: dict[str, Any]) -> VGG:
    steps: list[int | str] = []
    for width, count in zip((64, 128, 256, 512, 512), _CONVS_PER_STAGE[depth], strict=True):
        steps += [*[width] * count, "M"]
    name = f"vgg{depth} with batch_norm" if batch_norm else f"vgg{depth}"
    return with_weights(VGG(make_layers(steps, batch_norm), **options), name, pretrained)


def vgg11(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """The ``VGG`` of 11 layers, which takes the other arguments."""
    return _vgg(11, pretrained, batch_norm, kwargs)


def vgg13(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """The ``VGG`` of 13 layers, which takes the other arguments."""
    return _vgg(13, pretrained, batch_norm, kwargs)


def vgg16(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """The ``VGG`` of 16 layers, which takes the other arguments."""
    return _vgg(16, pretrained, batch_norm, kwargs)


def vgg19(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """The ``VGG`` of 19 layers, which takes the other arguments."""
    return _vgg(19, pretrained, batch_norm, kwargs)
