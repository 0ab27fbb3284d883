"""Comparisons and logical functions."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C.api.tensor.logic import *
from oarlock._typing import TensorLike
from oarlock.tensor._in_place import combine_in_place


def is_tensor(x: object) -> bool:
    """Whether ``x`` is a Tensor."""
    return isinstance(x, Tensor)


def equal_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``equal``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "equal_", _C.equal(x, y))


def not_equal_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``not_equal``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "not_equal_", _C.not_equal(x, y))


def less_than_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``less_than``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "less_than_", _C.less_than(x, y))


def less_equal_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``less_equal``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "less_equal_", _C.less_equal(x, y))


def greater_than_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``greater_than``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "greater_than_", _C.greater_than(x, y))


def greater_equal_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``greater_equal``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "greater_equal_", _C.greater_equal(x, y))


def logical_and_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``logical_and``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "logical_and_", _C.logical_and(x, y))


def logical_or_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``logical_or``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "logical_or_", _C.logical_or(x, y))


def logical_xor_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """As ``logical_xor``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "logical_xor_", _C.logical_xor(x, y))


def logical_not_(x: Tensor, name: str | None = None) -> Tensor:
    """As ``logical_not``, but ``x`` becomes the result, and so a bool tensor."""
    return combine_in_place(x, "logical_not_", _C.logical_not(x))


def less_(x: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
    """The same as ``less_than_``."""
    return less_than_(x, y)
