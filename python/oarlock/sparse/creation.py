"""Sparse tensors from their indices and values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.device._places import Place
from oarlock.tensor._sparse import SparseTensor
from oarlock.tensor.creation import to_tensor

__all__ = ["sparse_coo_tensor", "sparse_csr_tensor"]


def _values(values: Any, dtype: DTypeLike | None, place: Place | str | None, stops: bool) -> Tensor:
    if not isinstance(values, Tensor):
        return to_tensor(values, dtype, place)
    values = values if place is None else values.to(place)
    values = values if dtype is None else values.to(_C.to_dtype(dtype))
    return values.detach() if stops else values


def _indices(indices: Any, place: Place | str | None) -> Tensor:
    if isinstance(indices, Tensor):
        return indices if place is None else indices.to(place)
    tensor = to_tensor(indices, None, place)
    return tensor.astype("int64") if 0 in tensor.shape else tensor  # An empty list has no dtype.


def _finished(parts: list[Tensor], stop_gradient: bool) -> SparseTensor:
    result = SparseTensor(parts)
    if not stop_gradient:
        result.stop_gradient = False
    return result


def sparse_coo_tensor(
    indices: Any,
    values: Any,
    shape: Sequence[int] | Tensor | None = None,
    dtype: DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """A COO tensor: ``indices`` is [sparse axes, entries], and ``values`` [entries, dense axes...].

    Entries at one position add up. The default ``shape`` is the smallest that holds them. A tensor
    of values is shared, and gets gradients only with ``stop_gradient=False``.
    """
    values = _values(values, dtype, place, stop_gradient)
    return _finished(_C.sparse_coo(_indices(indices, place), values, shape), stop_gradient)


def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: Sequence[int] | Tensor | None = None,
    dtype: DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """A CSR matrix, whose row i has the entries from ``crows[i]`` up to ``crows[i + 1]``.

    With three axes it is a batch, and the offsets of each matrix start from 0 again. The other
    parameters are those of ``sparse_coo_tensor``.
    """
    values = _values(values, dtype, place, stop_gradient)
    parts = _C.sparse_csr(_indices(crows, place), _indices(cols, place), values, shape)
    return _finished(parts, stop_gradient)
