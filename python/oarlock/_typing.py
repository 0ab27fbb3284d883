"""The types that signatures across the package share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

if TYPE_CHECKING:
    from oarlock._C import Tensor, dtype

DTypeLike: TypeAlias = Union["dtype", str, type, np.dtype[Any]]
IntLike: TypeAlias = Union[int, np.integer[Any], "Tensor"]
FloatLike: TypeAlias = Union[float, np.number[Any], "Tensor"]
ScalarLike: TypeAlias = Union[complex, np.generic, "Tensor"]
IntsLike: TypeAlias = IntLike | Sequence[IntLike] | np.ndarray[Any, Any]
FloatsLike: TypeAlias = FloatLike | Sequence[FloatLike] | np.ndarray[Any, Any]
LiteralLike: TypeAlias = ScalarLike | str | Sequence[Any] | np.ndarray[Any, Any]
TensorLike: TypeAlias = ScalarLike | np.ndarray[Any, Any]
# The settings of layers.
Sizes: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[int] | Sequence[Sequence[int]]
OutputSize: TypeAlias = int | Sequence[int | None]
Scales: TypeAlias = Union[float, Sequence[FloatLike], "Tensor"]


class Size(list[int]):
    """A tensor's shape: a list that also equals, and joins with, tuples."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __add__(self, other: Iterable[int]) -> Size:  # type: ignore[override]
        return Size([*self, *other])

    def __radd__(self, other: tuple[int, ...]) -> Size:
        return Size([*other, *self]) if isinstance(other, tuple) else NotImplemented

    def __getitem__(self, index: Any) -> Any:
        found = list.__getitem__(self, index)
        return Size(found) if type(index) is slice else found

    def numel(self) -> int:
        """The product of the sizes."""
        return prod(self)


class ElementCount(int):
    """A tensor's ``size``: its number of elements. Calling it gives the shape, or one length."""

    _shape: Size

    def __call__(self, dim: int | None = None) -> Any:
        return Size(self._shape) if dim is None else self._shape[dim]

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)
