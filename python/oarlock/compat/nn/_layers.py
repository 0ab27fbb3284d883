"""The small layers of ``compat.nn``."""

from __future__ import annotations

import math
from typing import Any

from oarlock import nn
from oarlock._C import Tensor, get_default_dtype
from oarlock._overrides import alias_of
from oarlock._typing import DTypeLike, Sizes
from oarlock.compat.nn.functional import linear, softmax
from oarlock.nn import functional as F
from oarlock.nn.initializer import Uniform


class Linear(nn.Layer):
    """``input @ weight.T + bias``. Both start uniform within ``1 / sqrt(in_features)`` of zero."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype() if dtype is None else dtype)
        self.in_features = in_features
        self.out_features = out_features
        options = {"dtype": dtype, "default_initializer": self._start(), "device": device}
        self.weight = self.create_parameter([out_features, in_features], **options)
        self.bias = self.create_parameter([out_features], bool(bias), is_bias=True, **options)

    def _start(self) -> Uniform:
        bound = 1 / math.sqrt(max(self.in_features, 1))
        return Uniform(-bound, bound)

    def reset_parameters(self) -> None:
        """Draws the weight and the bias afresh."""
        for parameter in self.parameters():
            self._start()(parameter)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Softmax(nn.Layer):
    """``functional.softmax`` along ``dim``."""

    dim = alias_of("_dim")

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self._dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return softmax(input, self._dim)

    def extra_repr(self) -> str:
        return f"dim={self._dim}"


class Unfold(nn.Unfold):
    """``functional.unfold`` with fixed settings."""

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)


class _AvgPool(nn.Layer):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class AvgPool1D(_AvgPool):
    """``nn.AvgPool1D``, but by default the padding counts in each mean."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return F.avg_pool1d(input, *window, not self.count_include_pad, self.ceil_mode)


class AvgPool2D(_AvgPool):
    """``nn.AvgPool2D``, but by default the padding counts in each mean."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(input, *window, not self.count_include_pad, self.divisor_override)


class AvgPool3D(_AvgPool):
    """``nn.AvgPool3D``, but by default the padding counts in each mean."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool3d(input, *window, not self.count_include_pad, self.divisor_override)
