"""Layers that pool to a given size."""

from __future__ import annotations

from typing import Any

from oarlock._C import Tensor
from oarlock._overriding import alias_of
from oarlock.nn._layer import Layer
from oarlock.nn.functional import _adaptive_pooling as pooling
from oarlock.nn.functional._adaptive_pooling import OutputSize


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

    def forward(self, x: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool3d(x, self._output_size, self._data_format)


class _AdaptiveMaxPool(_AdaptivePool):
    return_indices = alias_of("_return_mask")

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

    def forward(self, x: Tensor) -> Any:
        return pooling.adaptive_max_pool2d(x, self._output_size, self._return_mask)


class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    """``functional.adaptive_max_pool3d`` with a fixed size."""

    def forward(self, x: Tensor) -> Any:
        return pooling.adaptive_max_pool3d(x, self._output_size, self._return_mask)
