"""The description of an input tensor."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._typing import DTypeLike

FREE = -1


def _size(size: Any) -> int:
    try:
        value = FREE if size is None else operator.index(size)
    except TypeError:
        raise ValueError(f"InputSpec: a size is an integer or None, not {quote(size)}") from None
    if value < FREE:
        raise ValueError(f"InputSpec: {value} is no size; None or -1 stands for any")
    return value


class InputSpec:
    """The shape and dtype of an input. A size of None is stored as -1, and stands for any size."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, (list, tuple)):
            raise TypeError(f"InputSpec: shape must be a list or tuple, not {type(shape).__name__}")
        if name is not None and not isinstance(name, str):
            raise TypeError(f"InputSpec: name must be a string, not {type(name).__name__}")
        self.shape = tuple(_size(size) for size in shape)
        self.dtype = _C.to_dtype(dtype)
        self.name = name
        self.stop_gradient = stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        """The shape and dtype of ``tensor``, and its name unless another is given."""
        if not isinstance(tensor, Tensor):
            raise ValueError(f"from_tensor: expected a Tensor, not {type(tensor).__name__}")
        return cls(tensor.shape, tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: np.ndarray[Any, Any], name: str | None = None) -> InputSpec:
        """The shape and dtype of an array."""
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int] | None) -> InputSpec:
        """Puts an axis of this size in front, in place."""
        sizes = batch_size if isinstance(batch_size, (list, tuple)) else [batch_size]
        if len(sizes) != 1:
            raise ValueError(f"batch: expected one size, not {batch_size}")
        self.shape = (_size(sizes[0]), *self.shape)
        return self

    def unbatch(self) -> InputSpec:
        """Drops the first axis, in place."""
        if not self.shape:
            raise ValueError("unbatch: the shape has no axis")
        self.shape = self.shape[1:]
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return (
            f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}, "
            f"stop_gradient={self.stop_gradient})"
        )
