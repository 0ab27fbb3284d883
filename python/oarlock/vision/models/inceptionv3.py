"""The third Inception network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import nn
from oarlock._C import Tensor, concat
from oarlock.vision.models._parts import (
    classify,
    conv_norm,
    scaled_dropout,
    uniform,
)
from oarlock.vision.models._weights import with_weights

# A step is a convolution's (outputs, size), with a stride of 2 after them if it shrinks the maps.
# A list of two steps runs both on the same input.
_ROW, _COLUMN = (1, 7), (7, 1)
_FORK = [(384, (1, 3)), (384, (3, 1))]


class _Block(nn.Layer):
    """Joins branches of steps, and a last one that pools: to ``pooled`` channels, or to shrink."""

    def __init__(self, inputs: int, pooled: int | None, **branches: Sequence[Any]) -> None:
        super().__init__()
        self._branches: list[list[list[str]]] = []
        for branch, steps in branches.items():
            self._branches.append([])
            width = inputs
            for at, step in enumerate(steps, 1):
                name = f"{branch}_{at}" if len(steps) > 1 else branch
                is_fork = isinstance(step, list)
                convs = {f"{name}a": step[0], f"{name}b": step[1]} if is_fork else {name: step}
                for key, spec in convs.items():
                    stride, padding = (spec[2], 0) if spec[2:] else (1, None)
                    self.add_sublayer(key, conv_norm(width, spec[0], spec[1], stride, padding))
                self._branches[-1].append(list(convs))
                width = sum(spec[0] for spec in convs.values())
        self._branches.append([["branch_pool"]])
        if pooled is None:
            self.branch_pool: nn.Layer = nn.MaxPool2D(3, 2)
        else:
            self.branch_pool = nn.AvgPool2D(3, 1, 1, exclusive=False)
            self.branch_pool_conv = conv_norm(inputs, pooled)
            self._branches[-1].append(["branch_pool_conv"])

    def forward(self, x: Tensor) -> Tensor:
        results = []
        for branch in self._branches:
            ends = [x]
            for names in branch:
                ends = [getattr(self, name)(ends[0]) for name in names]
            results += ends
        return concat(results, 1)


def _fives(inputs: int, pooled: int) -> _Block:
    fives, threes = [(48, 1), (64, 5)], [(64, 1), (96, 3), (96, 3)]
    return _Block(inputs, pooled, branch1x1=[(64, 1)], branch5x5=fives, branch3x3dbl=threes)


def _sevens(inner: int) -> _Block:
    once = [(inner, 1), (inner, _ROW), (192, _COLUMN)]
    twice = [(inner, 1), (inner, _COLUMN), (inner, _ROW), (inner, _COLUMN), (192, _ROW)]
    return _Block(768, 192, branch1x1=[(192, 1)], branch7x7=once, branch7x7dbl=twice)


def _forks(inputs: int) -> _Block:
    once, twice = [(384, 1), _FORK], [(448, 1), (384, 3), _FORK]
    return _Block(inputs, 192, branch1x1=[(320, 1)], branch3x3=once, branch3x3dbl=twice)


class InceptionV3(nn.Layer):
    """Takes [N, 3, H, W]. With ``num_classes`` of 0 or less, it gives the last feature maps."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.with_pool = with_pool
        self.inception_stem = nn.Sequential(
            ("conv_1a_3x3", conv_norm(3, 32, 3, 2, 0)),
            ("conv_2a_3x3", conv_norm(32, 32, 3, 1, 0)),
            ("conv_2b_3x3", conv_norm(32, 64, 3)),
            ("max_pool", nn.MaxPool2D(3, 2)),
            ("conv_3b_1x1", conv_norm(64, 80)),
            ("conv_4a_3x3", conv_norm(80, 192, 3, 1, 0)),
            ("last_pool", nn.MaxPool2D(3, 2)),
        )
        threes = [(64, 1), (96, 3), (96, 3, 2)]
        sevens = [(192, 1), (192, _ROW), (192, _COLUMN), (192, 3, 2)]
        self.inception_block_list = nn.Sequential(
            *map(_fives, (192, 256, 288), (32, 64, 64)),
            _Block(288, None, branch3x3=[(384, 3, 2)], branch3x3dbl=threes),
            *map(_sevens, (128, 160, 160, 192)),
            _Block(768, None, branch3x3=[(192, 1), (320, 3, 2)], branch7x7x3=sevens),
            *map(_forks, (1280, 2048)),
        )
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout, self.fc = scaled_dropout(0.2), nn.Linear(2048, num_classes, uniform(2048))

    def forward(self, x: Tensor) -> Tensor:
        maps = self.inception_block_list(self.inception_stem(x))
        return classify(self, maps, "avg_pool", "dropout", "fc")


def inception_v3(pretrained: bool = False, **kwargs: Any) -> InceptionV3:
    """``InceptionV3``, which takes the other arguments."""
    return with_weights(InceptionV3(**kwargs), "inception_v3", pretrained)
