"""Convolution layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from oarlock import _C
from oarlock._arguments import first_items, is_listed, keyword_alias, quote, to_integer
from oarlock._C import Tensor
from oarlock._overrides import derived
from oarlock._typing import DTypeLike, IntsLike, Padding, Sizes
from oarlock.base.param_attr import ParamAttrLike
from oarlock.nn.functional import conv
from oarlock.nn.functional.common import pad
from oarlock.nn.initializer.normal import Normal
from oarlock.nn.layer.layers import Layer

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")
# For 1, 2 and 3 spatial axes.
_FUNCTIONS = conv.conv1d, conv.conv2d, conv.conv3d
_TRANSPOSES = conv.conv1d_transpose, conv.conv2d_transpose, conv.conv3d_transpose


def _per_axis(layer: str, name: str, sizes: Any, axes: int) -> list[int]:
    """A setting as the layer keeps it: one integer for each spatial axis."""
    listed = first_items(sizes, axes) if is_listed(sizes) else [sizes] * axes
    if len(listed) != axes:
        raise ValueError(
            f"{layer}: {name} must be an integer or {axes} of them, got {quote(sizes)}"
        )
    return [to_integer(size) for size in listed]


class _Filters(Layer):
    """A layer with the parameters of a convolution."""

    _is_transposed: ClassVar[bool] = False
    _kernel_size: list[int]

    def _make_filters(
        self,
        inputs: int,
        outputs: int,
        groups: int,
        weight_attr: ParamAttrLike,
        bias_attr: ParamAttrLike,
        dtype: DTypeLike | None,
        device: Any,
    ) -> None:
        caller = type(self).__name__
        if min(inputs, outputs, *self._kernel_size) < 1:
            sizes = f"{inputs}, {outputs} and {self._kernel_size}"
            raise ValueError(f"{caller}: channels and kernel_size must be positive, got {sizes}")
        if groups < 1 or inputs % groups or outputs % groups:
            raise ValueError(f"{caller}: groups={groups} must divide {inputs} and {outputs}")
        if weight_attr is False:
            raise AssertionError(f"{caller}: weight_attr must not be False")
        self._in_channels = inputs
        self._out_channels = outputs
        self._groups = groups
        shape = [outputs, inputs // groups, *self._kernel_size]
        start: Normal | None = Normal(0, math.sqrt(2 / (inputs * math.prod(self._kernel_size))))
        if self._is_transposed:
            shape[:2], start = (inputs, outputs // groups), None
        self._param_attr = weight_attr
        self._bias_attr = bias_attr
        self.weight = self.create_parameter(
            shape=shape, attr=weight_attr, dtype=dtype, default_initializer=start, device=device
        )
        self.bias = self.create_parameter(
            shape=[outputs], attr=bias_attr, dtype=dtype, is_bias=True, device=device
        )


class _Conv(_Filters):
    _axes: ClassVar[int]
    _padding: Padding
    _padding_mode: str
    output_padding: Sizes = 0

    @derived
    def _channel_dim(self) -> int:
        return self._axes + 1 if self._data_format[-1] == "C" else 1

    @derived
    def _reversed_padding_repeated_twice(self) -> list[int]:
        """The widths of a border that is not zeros, in the order of ``pad``."""
        widths = _per_axis(type(self).__name__, "padding", self._padding, self._axes)
        return [width for width in reversed(widths) for _ in range(2)]

    @property
    def _updated_padding(self) -> Sequence[int]:
        """The zeros that the convolution itself adds. Paddle's ``forward`` reads this."""
        caller, padding = type(self).__name__, self._padding if self._padding_mode == "zeros" else 0
        return tuple(_C.padding_widths(caller, padding, self._axes, self._channel_dim > 1))

    @_updated_padding.setter
    def _updated_padding(self, sizes: Sequence[int]) -> None:
        if self._padding_mode == "zeros":
            self._padding = sizes
        elif any(sizes):
            raise NotImplementedError(f"zeros cannot be added to {self._padding_mode} padding")

    @property
    def _padding_algorithm(self) -> str:
        return self._padding.upper() if isinstance(self._padding, str) else "EXPLICIT"

    @_padding_algorithm.setter
    def _padding_algorithm(self, algorithm: str) -> None:
        if algorithm != self._padding_algorithm:
            self._padding = 0 if algorithm == "EXPLICIT" else algorithm

    def _place_window(
        self,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Padding,
        dilation: Sizes,
        padding_mode: str,
        data_format: str,
    ) -> None:
        caller = type(self).__name__
        self._data_format = data_format
        channels_last = _C.check_data_format(caller, data_format, self._axes)
        self._kernel_size = _per_axis(caller, "kernel_size", kernel_size, self._axes)
        self._stride = _per_axis(caller, "stride", stride, self._axes)
        self._dilation = _per_axis(caller, "dilation", dilation, self._axes)
        self._padding = padding
        self._padding_mode = padding_mode
        if padding_mode not in _PADDING_MODES:
            raise ValueError(
                f"{caller}: padding_mode {quote(padding_mode)} is not in {_PADDING_MODES}"
            )
        if padding_mode == "zeros":
            _C.padding_widths(caller, padding, self._axes, channels_last)
        elif isinstance(padding, str):
            raise TypeError(f"{caller}: {padding_mode} padding takes numbers, got {quote(padding)}")
        else:
            _per_axis(caller, "padding", padding, self._axes)

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        padding = self._padding
        if self._padding_mode != "zeros" and x.ndim == self._axes + 2:
            padding = 0
            widths = self._reversed_padding_repeated_twice
            x = pad(x, widths, self._padding_mode, data_format=self._data_format)
        window = self._stride, padding, self._dilation
        convolve = _FUNCTIONS[self._axes - 1]
        return convolve(x, self.weight, self.bias, *window, self._groups, self._data_format)

    def extra_repr(self) -> str:
        ones = [1] * self._axes
        settings = [
            ("kernel_size", self._kernel_size, None),
            ("stride", self._stride, ones),
            ("padding", self._padding, 0),
            ("padding_mode", self._padding_mode, "zeros"),
            ("output_padding", self.output_padding, 0),
            ("dilation", self._dilation, ones),
            ("groups", self._groups, 1),
            ("data_format", self._data_format, None),
        ]
        shown = ", ".join(f"{name}={value}" for name, value, usual in settings if value != usual)
        return f"{self._in_channels}, {self._out_channels}, {shown}"


class Conv1D(_Conv):
    """``functional.conv1d`` with a weight and a bias of its own. See ``Conv2D``."""

    _axes = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        super().__init__()
        self._place_window(kernel_size, stride, padding, dilation, padding_mode, data_format)
        bias_attr = bias_attr if bias else False
        self._make_filters(in_channels, out_channels, groups, weight_attr, bias_attr, dtype, device)


class Conv2D(_Conv):
    """``functional.conv2d`` with a weight and a bias of its own.

    The weight starts normal, with variance ``2 / (in_channels * kernel elements)``, and the bias
    at zero; ``bias=False`` or ``bias_attr=False`` drops it. ``padding_mode`` fills the border with
    "zeros", or from the input: "reflect", "replicate" or "circular".
    """

    _axes = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        self._place_window(kernel_size, stride, padding, dilation, padding_mode, data_format)
        bias_attr = bias_attr if bias else False
        self._make_filters(in_channels, out_channels, groups, weight_attr, bias_attr, dtype, device)


class Conv3D(_Conv):
    """``functional.conv3d`` with a weight and a bias of its own. See ``Conv2D``."""

    _axes = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__()
        self._place_window(kernel_size, stride, padding, dilation, padding_mode, data_format)
        bias_attr = bias_attr if bias else False
        self._make_filters(in_channels, out_channels, groups, weight_attr, bias_attr, dtype, device)


class _ConvTranspose(_Conv):
    _is_transposed = True

    def forward(self, x: Tensor, output_size: IntsLike | None = None) -> Tensor:
        return _TRANSPOSES[self._axes - 1](
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            output_padding=self.output_padding if output_size is None else 0,
            groups=self._groups,
            dilation=self._dilation,
            output_size=output_size,
            data_format=self._data_format,
        )


class Conv1DTranspose(_ConvTranspose):
    """``functional.conv1d_transpose`` with a Xavier uniform weight, and a bias of zeros."""

    _axes = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        super().__init__()
        self.output_padding = output_padding
        self._place_window(kernel_size, stride, padding, dilation, "zeros", data_format)
        self._make_filters(in_channels, out_channels, groups, weight_attr, bias_attr, None, None)


class Conv2DTranspose(_ConvTranspose):
    """``functional.conv2d_transpose`` with a Xavier uniform weight, and a bias of zeros."""

    _axes = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        self.output_padding = output_padding
        self._place_window(kernel_size, stride, padding, dilation, "zeros", data_format)
        self._make_filters(in_channels, out_channels, groups, weight_attr, bias_attr, None, None)


class Conv3DTranspose(_ConvTranspose):
    """``functional.conv3d_transpose`` with a Xavier uniform weight, and a bias of zeros."""

    _axes = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__()
        self.output_padding = output_padding
        self._place_window(kernel_size, stride, padding, dilation, "zeros", data_format)
        self._make_filters(in_channels, out_channels, groups, weight_attr, bias_attr, None, None)
