"""Small networks that work on half of their channels at a time, and shuffle them."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._C import Tensor, stack
from oarlock.vision.models._parts import (
    classify,
    conv_norm,
)
from oarlock.vision.models._weights import with_weights

# The channels of the three stages and of the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


def _interleave(first: Tensor, second: Tensor) -> Tensor:
    """Joins the channels and shuffles them, with one copy."""
    return stack([first, second], 2).flatten(1, 2)


def _depthwise(width: int, stride: int) -> nn.Sequential:
    return conv_norm(width, width, 3, stride, groups=width, activation=None)


class _Block(nn.Layer):
    def __init__(self, half: int, activation: Any) -> None:
        super().__init__()
        self._conv_pw = conv_norm(half, half, activation=activation)
        self._conv_dw = _depthwise(half, 1)
        self._conv_linear = conv_norm(half, half, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        kept, x = x.split(2, 1)
        x = self._conv_linear(self._conv_dw(self._conv_pw(x)))
        return _interleave(kept, x)


class _ShrinkingBlock(nn.Layer):
    def __init__(self, inputs: int, half: int, activation: Any) -> None:
        super().__init__()
        self._conv_dw_1 = _depthwise(inputs, 2)
        self._conv_linear_1 = conv_norm(inputs, half, activation=activation)
        self._conv_pw_2 = conv_norm(inputs, half, activation=activation)
        self._conv_dw_2 = _depthwise(half, 2)
        self._conv_linear_2 = conv_norm(half, half, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        short = self._conv_linear_1(self._conv_dw_1(x))
        long = self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(x)))
        return _interleave(short, long)


class ShuffleNetV2(nn.Layer):
    """Takes [N, 3, H, W]. With ``num_classes`` of 0 or less, it gives the last feature maps.

    ``scale`` chooses the number of channels, and ``act`` is "relu", "swish" or None.
    """

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if scale not in _WIDTHS:
            raise NotImplementedError(f"ShuffleNetV2: scale={scale} is not one of {list(_WIDTHS)}")
        if act not in _ACTIVATIONS:
            raise RuntimeError(f"ShuffleNetV2: act={act!r} is not one of {list(_ACTIVATIONS)}")
        self.scale = scale
        self.num_classes = num_classes
        self.with_pool = with_pool
        activation, widths = _ACTIVATIONS[act], (24, *_WIDTHS[scale])
        self._conv1 = conv_norm(3, widths[0], 3, 2, activation=activation)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        self._blocks: list[str] = []
        for stage, count in enumerate((4, 8, 4)):
            inputs, half = widths[stage], widths[stage + 1] // 2
            for at in range(count):
                self._blocks.append(name := f"{stage + 2}_{at + 1}")
                block = (
                    _Block(half, activation) if at else _ShrinkingBlock(inputs, half, activation)
                )
                self.add_sublayer(name, block)
        self._last_conv = conv_norm(widths[3], widths[4], activation=activation)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(widths[4], num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._max_pool(self._conv1(inputs))
        for name in self._blocks:
            x = getattr(self, name)(x)
        return classify(self, self._last_conv(x), "_pool2d_avg", "_fc")


def shufflenet_v2_swish(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """The ``ShuffleNetV2`` of the scale 1.0 with swish, which takes the other arguments."""
    return with_weights(ShuffleNetV2(1.0, "swish", **kwargs), "shufflenet_v2_swish", pretrained)


def shufflenet_v2_x0_25(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """The ``ShuffleNetV2`` of the scale 0.25, which takes the other arguments."""
    return with_weights(ShuffleNetV2(0.25, **kwargs), "shufflenet_v2_x0_25", pretrained)


def shufflenet_v2_x0_33(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """The ``ShuffleNetV2`` of the scale 0.33, which takes the other arguments."""
    return with_weights(ShuffleNetV2(0.33, **kwargs), "shufflenet_v2_x0_33", pretrained)


def shufflenet_v2_x0_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """The ``ShuffleNetV2`` of the scale 0.5, which takes the other arguments."""
    return with_weights(ShuffleNetV2(0.5, **kwargs), "shufflenet_v2_x0_5", pretrained)


def shufflenet_v2_x1_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """The ``ShuffleNetV2`` of the scale 1.0, which takes the other arguments."""
    return with_weights(ShuffleNetV2(1.0, **kwargs), "shufflenet_v2_x1_0", pretrained)


def shufflenet_v2_x1_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """The ``ShuffleNetV2`` of the scale 1.5, which takes the other arguments."""
    return with_weights(ShuffleNetV2(1.5, **kwargs), "shufflenet_v2_x1_5", pretrained)


def shufflenet_v2_x2_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """The ``ShuffleNetV2`` of the scale 2.0, which takes the other arguments."""
    return with_weights(ShuffleNetV2(2.0, **kwargs), "shufflenet_v2_x2_0", pretrained)
