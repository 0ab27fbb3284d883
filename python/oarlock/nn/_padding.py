"""Padding layers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oarlock._C import Tensor
from oarlock._overriding import alias_of
from oarlock.nn._layer import Layer
from oarlock.nn.functional._padding import pad
from oarlock.nn.functional._window import is_listed

if TYPE_CHECKING:
    from oarlock._typing import IntsLike


class _Pad(Layer):
    padding = alias_of("_pad")
    value = alias_of("_value")

    def __init__(
        self, axes: int, padding: Any, mode: str, value: float, data_format: str, name: str | None
    ) -> None:
        super().__init__()
        self._pad = padding if is_listed(padding) else [padding] * (2 * axes)
        self._mode = mode
        self._value = value
        self._data_format = data_format
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return pad(x, self._pad, self._mode, self._value, self._data_format)

    def extra_repr(self) -> str:
        return (
            f"padding={self._pad}, mode={self._mode}, value={self._value}, "
            f"data_format={self._data_format}"
        )


class Pad1D(_Pad):
    """``functional.pad`` of sequences, with fixed settings. One width serves for every side."""

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(1, padding, mode, value, data_format, name)


class Pad2D(_Pad):
    """``functional.pad`` of images, with fixed settings. One width serves for every side."""

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(2, padding, mode, value, data_format, name)


class Pad3D(_Pad):
    """``functional.pad`` of volumes, with fixed settings. One width serves for every side."""

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(3, padding, mode, value, data_format, name)


class ZeroPad1D(Pad1D):
    """``Pad1D`` with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format, name=name)


class ZeroPad2D(Pad2D):
    """``Pad2D`` with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format, name=name)


class ZeroPad3D(Pad3D):
    """``Pad3D`` with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format, name=name)
