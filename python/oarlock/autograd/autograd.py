"""Jacobians and Hessians."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._nests import as_list
from oarlock._typing import Size


def tensor_list(value: object, caller: str, role: str) -> list[Tensor]:
    """A tensor, or a list or tuple of them, as a list."""
    tensors = as_list(value)
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{caller}: {role} must be tensors, not {type(tensor).__name__}")
    return tensors


def shaped_like(given: object, results: Sequence[Any]) -> Any:
    """The only result for a lone tensor, and a tuple for a list or tuple."""
    return results[0] if isinstance(given, Tensor) else tuple(results)


def _on_values(name: str) -> Callable[..., Any]:
    def operator(self: Jacobian, *others: Any) -> Any:
        operands = [other._values() if isinstance(other, Jacobian) else other for other in others]
        return getattr(self._values(), name)(*operands)

    return operator


class Jacobian:
    """The derivatives of one tensor by another, computed as far as subscripts ask for them.

    A subscript gives a Tensor, and ``[:]`` gives all of it. Operators, and a tensor's methods and
    attributes, act on that whole.
    """

    # NumPy's operators then leave the work to the reflected ones here.
    __array_ufunc__ = None

    def __init__(self, rows: _C.Jacobian, has_unit_axis: bool = False) -> None:
        self._rows = rows
        self._has_unit_axis = has_unit_axis

    @property
    def shape(self) -> Size:
        """The batch axis if there is one, the other axes of ``ys``, then those of ``xs``."""
        return Size(self._rows.shape)

    def __getitem__(self, key: Any) -> Tensor:
        spans_three_axes = isinstance(key, slice) or (isinstance(key, tuple) and len(key) == 3)
        if self._has_unit_axis and spans_three_axes:
            return self._rows.get(()).unsqueeze(1)[key]
        return self._rows.get(key)

    def _values(self) -> Tensor:
        return self[:] if self.shape else self[()]

    def __getattr__(self, name: str) -> Any:
        # An in-place method would change a copy, and nobody would see it.
        if name.startswith("_") or name.endswith("_") or not hasattr(Tensor, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._values(), name)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"a 0-d {type(self).__name__} has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.asarray(self._values().numpy(), dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={list(self.shape)})"


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    setattr(Jacobian, f"__{_name}__", _on_values(f"__{_name}__"))
    setattr(Jacobian, f"__r{_name}__", _on_values(f"__r{_name}__"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "bool", "float"):
    setattr(Jacobian, f"__{_name}__", _on_values(f"__{_name}__"))


class Hessian(Jacobian):
    """The Jacobian of a gradient."""


def _is_batched(batch_axis: int | None, caller: str) -> bool:
    if batch_axis is not None and batch_axis != 0:
        raise ValueError(f"{caller}: batch_axis must be None or 0, got {quote(batch_axis)}")
    return batch_axis is not None


def _has_unit_axis(y: Tensor, x: Tensor, batched: bool) -> bool:
    """Here Paddle's ``[:]`` gives [batch, 1, n], though the shape says [batch, n]."""
    return batched and y.ndim == 1 and x.ndim == 2


def jacobian(
    ys: Tensor | Sequence[Tensor], xs: Tensor | Sequence[Tensor], batch_axis: int | None = None
) -> Any:
    """The derivative of each element of ``ys`` by each element of ``xs``, as a lazy Jacobian.

    A list of either gives a tuple of Jacobians, and lists of both give ``result[y][x]``. With
    ``batch_axis=0`` the first axis counts samples, which must not depend on one another.
    """
    batched = _is_batched(batch_axis, "jacobian")
    inputs = tensor_list(xs, "jacobian", "xs")
    blocks = [
        [Jacobian(_C.Jacobian(y, x, batched), _has_unit_axis(y, x, batched)) for x in inputs]
        for y in tensor_list(ys, "jacobian", "ys")
    ]
    return shaped_like(ys, [shaped_like(xs, row) for row in blocks])


def hessian(ys: Tensor, xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    """The second derivatives of ``ys``, which has one element, as a lazy Hessian.

    A list of ``xs`` gives ``result[i][j]``, the derivative by ``xs[i]`` and then by ``xs[j]``. With
    ``batch_axis=0``, ``ys`` has one element for each sample.
    """
    batched = _is_batched(batch_axis, "hessian")
    if not isinstance(ys, Tensor):
        raise TypeError(f"hessian: ys must be one Tensor, not {type(ys).__name__}")
    inputs = tensor_list(xs, "hessian", "xs")
    blocks = [
        [
            Hessian(block, _has_unit_axis(first, second, batched))
            for second, block in zip(inputs, row, strict=True)
        ]
        for first, row in zip(inputs, _C.hessian(ys, inputs, batched), strict=True)
    ]
    return shaped_like(xs, [shaped_like(xs, row) for row in blocks])
