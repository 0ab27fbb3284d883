"""Pooling layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
from oarlock._overrides import alias_of
from oarlock._typing import IntsLike, OutputSize, Padding, Sizes
from oarlock.nn.functional import pooling
from oarlock.nn.layer.layers import Layer


class _Pool(Layer):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None,
        padding: Padding,
        ceil_mode: bool,
        data_format: str,
        name: str | None,
    ) -> None:
        super().__init__()
        self.ksize = kernel_size
        self.stride = stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.data_format = data_format
        self.name = name

    def extra_repr(self) -> str:
        return f"kernel_size={self.ksize}, stride={self.stride}, padding={self.padding}"


class MaxPool2D(_Pool):
    """The largest value in each window: ``functional.max_pool2d`` with fixed settings."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return pooling.max_pool2d(x, *window, self.return_mask, self.ceil_mode, self.data_format)


class AvgPool2D(_Pool):
    """The mean of each window: ``functional.avg_pool2d`` with fixed settings."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.exclusive = exclusive
        self.divisor = divisor_override

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding
        return pooling.avg_pool2d(
            x, *window, self.ceil_mode, self.exclusive, self.divisor, self.data_format
        )


class MaxPool3D(_Pool):
    """The largest value in each window: ``functional.max_pool3d`` with fixed settings."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return pooling.max_pool3d(x, *window, self.return_mask, self.ceil_mode, self.data_format)


class AvgPool3D(_Pool):
    """The mean of each window: ``functional.avg_pool3d`` with fixed settings."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.exclusive = exclusive
        self.divisor = divisor_override

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding
        return pooling.avg_pool3d(
            x, *window, self.ceil_mode, self.exclusive, self.divisor, self.data_format
        )


class MaxPool1D(_Pool):
    """The largest value in each window: ``functional.max_pool1d`` with fixed settings."""

    kernel_size = alias_of("ksize")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, "NCL", name)
        self.return_mask = return_mask

    def forward(self, input: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return pooling.max_pool1d(input, *window, self.return_mask, self.ceil_mode)


class AvgPool1D(_Pool):
    """The mean of each window: ``functional.avg_pool1d`` with fixed settings."""

    kernel_size = alias_of("ksize")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, "NCL", name)
        self.exclusive = exclusive

    def forward(self, x: Tensor) -> Tensor:
        return pooling.avg_pool1d(
            x, self.ksize, self.stride, self.padding, self.exclusive, self.ceil_mode
        )


class _AdaptivePool(Layer):
    def __init__(self, output_size: OutputSize, name: str | None = None) -> None:
        super().__init__()
        self._output_size = output_size
        self._name = name

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}"


class AdaptiveAvgPool1D(_AdaptivePool):
    """``functional.adaptive_avg_pool1d`` with a fixed size."""

    output_size = alias_of("_output_size")

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool1d(input, self._output_size)


class AdaptiveAvgPool2D(_AdaptivePool):
    """``functional.adaptive_avg_pool2d`` with a fixed size."""

    output_size = alias_of("_output_size")

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(output_size, name)
        self._data_format = data_format

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool2d(x, self._output_size, self._data_format)


class AdaptiveAvgPool3D(_AdaptivePool):
    """``functional.adaptive_avg_pool3d`` with a fixed size."""

    output_size = alias_of("_output_size")

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(output_size, name)
        self._data_format = data_format

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool3d(x, self._output_size, self._data_format)


class _AdaptiveMaxPool(_AdaptivePool):
    return_indices = alias_of("_return_mask")

    @keyword_alias("return_indices", "return_mask")
    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(output_size, name)
        self._return_mask = return_mask

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, return_mask={self._return_mask}"


class AdaptiveMaxPool1D(_AdaptiveMaxPool):
    """``functional.adaptive_max_pool1d`` with a fixed size."""

    output_size = alias_of("_output_size")
    return_mask = alias_of("_return_mask")

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool1d(input, self._output_size, self._return_mask)


class AdaptiveMaxPool2D(_AdaptiveMaxPool):
    """``functional.adaptive_max_pool2d`` with a fixed size."""

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Any:
        return pooling.adaptive_max_pool2d(x, self._output_size, self._return_mask)


class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    """``functional.adaptive_max_pool3d`` with a fixed size."""

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Any:
        return pooling.adaptive_max_pool3d(x, self._output_size, self._return_mask)


class _FractionalMaxPool(_AdaptiveMaxPool):
    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: Sizes | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(output_size, return_mask, name)
        self._kernel_size = kernel_size
        self._random_u = random_u


class FractionalMaxPool2D(_FractionalMaxPool):
    """``functional.fractional_max_pool2d`` with fixed settings."""

    def forward(self, x: Tensor) -> Any:
        windows = self._output_size, self._kernel_size, self._random_u
        return pooling.fractional_max_pool2d(x, *windows, self._return_mask)


class FractionalMaxPool3D(_FractionalMaxPool):
    """``functional.fractional_max_pool3d`` with fixed settings."""

    def forward(self, x: Tensor) -> Any:
        windows = self._output_size, self._kernel_size, self._random_u
        return pooling.fractional_max_pool3d(x, *windows, self._return_mask)


class _LPPool(_Pool):
    kernel_size = alias_of("ksize")

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        if isinstance(padding, bool):  # PyTorch's order of arguments, which Paddle takes too.
            self.padding, self.ceil_mode = 0, padding
        self.norm_type = float(norm_type)

    def extra_repr(self) -> str:
        return f"norm_type={self.norm_type}, {super().extra_repr()}"


class LPPool1D(_LPPool):
    """``functional.lp_pool1d`` with fixed settings."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(norm_type, kernel_size, stride, padding, ceil_mode, data_format, name)

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding
        return pooling.lp_pool1d(x, self.norm_type, *window, self.ceil_mode, self.data_format)


class LPPool2D(_LPPool):
    """``functional.lp_pool2d`` with fixed settings."""

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding
        return pooling.lp_pool2d(x, self.norm_type, *window, self.ceil_mode, self.data_format)


class _MaxUnPool(Layer):
    _unpool: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        data_format: str = "NCHW",
        output_size: IntsLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.ksize = kernel_size
        self.stride = stride
        self.padding = padding
        self.data_format = data_format
        self.output_size = output_size
        self.name = name

    @keyword_alias("input", "x")
    def forward(self, x: Tensor, indices: Tensor, output_size: IntsLike | None = None) -> Tensor:
        window = self.ksize, self.stride, self.padding
        size = self.output_size if output_size is None else output_size
        return type(self)._unpool(x, indices, *window, self.data_format, size)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class MaxUnPool1D(_MaxUnPool):
    """``functional.max_unpool1d`` with fixed settings."""

    _unpool = staticmethod(pooling.max_unpool1d)

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        data_format: str = "NCL",
        output_size: IntsLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size, name)


class MaxUnPool2D(_MaxUnPool):
    """``functional.max_unpool2d`` with fixed settings."""

    _unpool = staticmethod(pooling.max_unpool2d)


class MaxUnPool3D(_MaxUnPool):
    """``functional.max_unpool3d`` with fixed settings."""

    _unpool = staticmethod(pooling.max_unpool3d)

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        data_format: str = "NCDHW",
        output_size: IntsLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size, name)
