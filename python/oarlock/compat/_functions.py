"""The functions of ``oarlock.compat``."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor, is_listed, to_integer
from oarlock._C import Ranked, SlogdetResult, Tensor
from oarlock.framework import random
from oarlock.tensor._in_place import store
from oarlock.tensor.attribute import is_complex, is_floating_point

_Out = Tensor | Sequence[Tensor] | None


def _delivered(caller: str, result: Any, out: _Out, pair: Callable[..., Any] = Ranked) -> Any:
    """A tensor or a pair, stored over ``out`` if there is one."""
    if isinstance(result, Tensor):
        if out is not None and not isinstance(out, Tensor):
            raise TypeError(f"{caller}: 'out' must be a Tensor, not {type(out).__name__}")
        return result if out is None else store(result, out)
    if out is None:
        return pair(*result)
    if not isinstance(out, (list, tuple)) or len(out) != 2:
        raise TypeError(f"{caller}: 'out' must be a tuple of 2 Tensors")
    return pair(*map(store, result, out))


def _picked(x: Tensor, positions: Tensor, dim: int) -> Tensor:
    return x.clone() if x.ndim == 0 else _C.take_along_axis(x, positions, dim)


def _extreme(
    whole: Callable[..., Tensor],
    pairwise: Callable[..., Tensor],
    find: Callable[..., Tensor],
    x: Tensor,
    /,
    dim: Any = None,
    keepdim: bool | None = None,
    *,
    other: Tensor | None = None,
) -> Any:
    if isinstance(dim, Tensor) and other is None and keepdim is None:
        dim, other = None, dim
    if dim is None and keepdim is None:
        return whole(x) if other is None else pairwise(x, other)
    if dim is None or other is not None:
        raise TypeError(f"{whole.__name__}: give `dim` and perhaps `keepdim`, or `other`, or none")
    positions = find(x, dim, True)
    found = _picked(x, positions, dim), positions
    return found if keepdim else [_C.squeeze(one, dim) for one in found]


def max(input: Tensor, *args: Any, out: _Out = None, **kwargs: Any) -> Any:
    """The largest element; with ``dim``, those along it and their positions.

    With a tensor ``other``, it is the larger of each pair.
    """
    return _delivered("max", _extreme(_C.max, _C.maximum, _C.argmax, input, *args, **kwargs), out)


def min(input: Tensor, *args: Any, out: _Out = None, **kwargs: Any) -> Any:
    """The smallest element; with ``dim``, those along it and their positions.

    With a tensor ``other``, it is the smaller of each pair.
    """
    return _delivered("min", _extreme(_C.min, _C.minimum, _C.argmin, input, *args, **kwargs), out)


def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: _Out = None
) -> Any:
    """The lower middle element; with ``dim``, those along it and their positions."""
    return _delivered("median", _C.median(input, dim, keepdim, "min"), out)


def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: _Out = None
) -> Any:
    """As ``median``, but skips NaN."""
    if dim is None:
        return _delivered("nanmedian", _C.nanmedian(input, None, keepdim, "min"), out)
    values, positions = _C.nanmedian(input, to_integer(dim), keepdim, "min")
    # A row without a number has the position 0, not -1.
    return _delivered("nanmedian", (values, _C.maximum(positions, 0)), out)


def slogdet(x: Tensor, out: _Out = None) -> Any:
    """The determinant's sign and the real logarithm of its magnitude, as a pair."""
    return _delivered("slogdet", _C.slogdet_pair(x), out, SlogdetResult)


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, out: _Out = None
) -> Any:
    """The values in order along ``dim``, and their positions. The sort is always stable."""
    positions = _C.argsort(input, dim, descending, stable)
    return _delivered("sort", (_picked(input, positions, dim), positions), out)


def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Copies of the parts of the listed lengths, or of one length but for a shorter last part."""
    check_tensor("split", tensor, "tensor")
    sizes: Any = split_size_or_sections
    if is_listed(sizes):
        if any(size < 0 for size in sizes):
            raise ValueError(f"split: the lengths {sizes} must not be negative")
        return tuple(_C.split(tensor, sizes, dim))
    if (size := to_integer(sizes)) <= 0:
        raise ValueError(f"split: the length {size} is not positive")
    if not -tensor.ndim <= to_integer(dim) < tensor.ndim:
        raise ValueError(f"split: the shape {tensor.shape} has no axis {dim}")
    count, rest = divmod(tensor.shape[dim], size)
    lengths = [size] * count + ([rest] if rest else [])
    return tuple(_C.split(tensor, lengths, dim)) if lengths else ()


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along ``dim``, always in ascending order."""
    return _C.unique(input, False, return_inverse, return_counts, dim, sorted=sorted)


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all values are equal, whatever the dtypes."""
    check_tensor("equal", input, "input")
    check_tensor("equal", other, "other")
    if input.dtype != other.dtype:
        pair = input, other
        common = "int64"
        if any(is_complex(x) for x in pair):
            common = "complex128"
        elif any(is_floating_point(x) for x in pair):
            common = "float64"
        input, other = input.astype(common), other.astype(common)
    return bool(_C.equal_all(input, other))


def seed() -> int:
    """Seeds the random generator from the system's entropy, and returns that seed."""
    value = int.from_bytes(os.urandom(8), "little") >> 11
    random.seed(value)
    return value
