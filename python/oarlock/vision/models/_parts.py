"""What several networks share.

Every network makes its layers in Paddle's order, since that decides the names in an optimizer's
checkpoint.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import nn
from oarlock._C import Tensor
from oarlock.base.param_attr import ParamAttr


def conv_norm(
    inputs: int,
    outputs: int,
    size: Any = 1,
    stride: int = 1,
    padding: Any = None,
    groups: int = 1,
    activation: Callable[[], nn.Layer] | None = nn.ReLU,
    norm: Callable[[int], nn.Layer] = nn.BatchNorm2D,
) -> nn.Sequential:
    """Without ``padding``, it pads by half of ``size``."""
    padding = (np.asarray(size) // 2).tolist() if padding is None else padding
    conv = nn.Conv2D(inputs, outputs, size, stride, padding, groups=groups, bias_attr=False)
    return nn.Sequential(conv, norm(outputs), *([activation()] if activation else []))


def round_channels(count: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth."""
    nearest = max(8, int(count + 4) // 8 * 8)
    return nearest if nearest >= 0.9 * count else nearest + 8


def uniform(fan_in: float) -> ParamAttr:
    return ParamAttr(initializer=nn.initializer.Uniform(-(fan_in**-0.5), fan_in**-0.5))


def scaled_dropout(p: float) -> nn.Dropout:
    return nn.Dropout(p, mode="downscale_in_infer")


def classify(model: Any, maps: Tensor, pool: str, *head: str) -> Tensor:
    """Runs the sublayer ``pool`` if ``with_pool`` is set, and ``head`` if there are classes."""
    x = getattr(model, pool)(maps) if model.with_pool else maps
    if model.num_classes > 0:
        x = x.flatten(1)
        for name in head:
            x = getattr(model, name)(x)
    return x
