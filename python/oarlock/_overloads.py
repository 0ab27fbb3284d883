"""Functions whose meaning depends on which arguments they get."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock import _C
from oarlock._arguments import check_tensor, keyword_alias, quote, spread_sizes
from oarlock._C import Tensor
from oarlock._conversion import as_array, is_dtype, to_tensor
from oarlock._reshaping import copy_with_shape
from oarlock._typing import DTypeLike, IntLike, TensorLike
from oarlock.device._places import moved


def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """The coordinates of the non-zero elements: one row each, or a tuple with a vector per axis."""
    coordinates = _C.coordinates(x, out=out)
    return tuple(coordinates.unbind(1)) if as_tuple else coordinates


@keyword_alias("input", "x")
@keyword_alias("other", "y")
def where(
    condition: Tensor,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """``x`` where ``condition`` holds, else ``y``. Without them, the coordinates where it holds."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True, out=out)
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither")
    return _C.select(condition, x, y, out=out)


def _matrix_norm(x: Tensor, p: float | str, axes: Sequence[int], keepdim: bool) -> Tensor:
    if p not in (1, -1, math.inf, -math.inf):
        if p in (2, -2, "nuc"):
            raise NotImplementedError(
                f"norm: p={quote(p)} over two axes needs singular values, which are not supported; "
                "p='fro' gives the root of the sum of squares"
            )
        raise ValueError(f"norm: p={quote(p)} is no matrix norm")
    summed, compared = axes if p in (1, -1) else axes[::-1]
    totals = _C.vector_norm(x, 1, summed, True)
    extreme = totals.max(compared, True) if float(p) > 0 else totals.min(compared, True)
    return extreme.sum(axes, keepdim=keepdim)


@keyword_alias("input", "x")
@keyword_alias("A", "x")
@keyword_alias("ord", "p")
@keyword_alias("dim", "axis")
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The p-norm of the whole tensor or along one axis, or a matrix norm over two axes.

    ``p`` defaults to the root of the sum of squares, which is also called ``'fro'``. Over two axes,
    1 is the largest column sum and ``inf`` the largest row sum; their negatives are the smallest.
    """
    check_tensor("norm", x)
    if dtype is not None:
        x = x.astype(dtype)
    if p is None or p == "fro":
        result = _C.vector_norm(x, 2, axis, keepdim)
    elif isinstance(axis, (list, tuple)) and len(axis) == 2:
        result = _matrix_norm(x, p, axis, keepdim)
    elif isinstance(p, str):
        raise ValueError(f"norm: p={quote(p)} is no vector norm")
    else:
        result = _C.vector_norm(x, p, axis, keepdim)
    return result if out is None else _store(result, out)


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """A copy of ``x`` that gradients flow through, written to ``output`` if that is given.

    An ``output`` takes the shape of ``x``, with new memory if the number of elements differs. It
    takes the dtype too, unless it needs a gradient or keeps memory that other tensors share. As in
    Paddle, a number becomes a vector, and Python's floats stay float64.
    """
    if isinstance(x, (numbers.Number, list, tuple)):
        x = [x] if isinstance(x, numbers.Number) else x
        if (recorder := _C.recorder()) is not None and recorder.follows(x):
            x = recorder.assemble(x, lambda plain: to_tensor(as_array(plain)))
        else:
            x = as_array(x)
    value = x if isinstance(x, Tensor) else to_tensor(x)
    if output is None:
        return value.clone()
    if isinstance(output, Tensor):
        takes_dtype = output.dtype != value.dtype and output.stop_gradient
        if output.shape != value.shape or (takes_dtype and not _C.shares_memory(output)):
            return copy_with_shape(output, "assign", moved(value, _C.place_of(output)))
    return _store(value, output)


def _store(value: Tensor, output: Tensor) -> Tensor:
    if not isinstance(output, Tensor):
        raise TypeError(f"assign: 'output' must be a Tensor, not {type(output).__name__}")
    if output.shape != value.shape:
        raise ValueError(f"assign: the shape {value.shape} does not fit {output.shape}")
    return _C.copy_(output, value)


def is_tensor(x: object) -> bool:
    """Whether ``x`` is a Tensor."""
    return isinstance(x, Tensor)


def _kind_of(x: Tensor, caller: str) -> str:
    check_tensor(caller, x)
    return x.dtype.name.lower().rstrip("0123456789")


@keyword_alias("input", "x")
def is_floating_point(x: Tensor) -> bool:
    """Whether ``x`` holds real floats."""
    return _kind_of(x, "is_floating_point") in ("float", "bfloat")


@keyword_alias("input", "x")
def is_complex(x: Tensor) -> bool:
    """Whether ``x`` holds complex numbers."""
    return _kind_of(x, "is_complex") == "complex"


def is_integer(x: Tensor) -> bool:
    """Whether ``x`` holds integers. Bools do not count."""
    return _kind_of(x, "is_integer") in ("int", "uint")


def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Adds ``value`` to a tensor of one element, in place."""
    step = int(value) if is_integer(x) else value
    if x.size != 1:
        raise ValueError(f"increment: needs one element, and x has the shape {x.shape}")
    return x.add_(step)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape and dtype."""
    return _C.add_n([inputs] if isinstance(inputs, Tensor) else inputs)


def meshgrid(*args: Any, **kwargs: Any) -> list[Tensor]:
    """Each vector, repeated over the grid that all span. ``indexing='xy'`` swaps its first axes."""
    kwargs.pop("name", None)
    indexing = kwargs.pop("indexing", None)
    is_listed = len(args) == 1 and isinstance(args[0], (list, tuple))
    return _C.meshgrid(args[0] if is_listed else args, indexing or "ij", **kwargs)


@spread_sizes
@keyword_alias("size", "shape_or_dtype")
@keyword_alias("dtype", "shape_or_dtype")
def view(x: Tensor, shape_or_dtype: Any, name: str | None = None) -> Tensor:
    """The same memory in another shape, or read as another dtype."""
    if is_dtype(shape_or_dtype):
        return _C.bit_cast(x, shape_or_dtype)
    return _C.view_shape(x, shape_or_dtype)


def rot90(
    x: Tensor,
    k: int = 1,
    axes: Sequence[int] = [0, 1],
    name: str | None = None,
) -> Tensor:
    """A copy of ``x`` after ``k`` quarter turns, from the first of ``axes`` towards the second."""
    return _C.rot90(x, k, axes)


def tolist(x: Tensor) -> Any:
    """The values as nested lists of Python numbers."""
    check_tensor("tolist", x)
    return Tensor.tolist(x)


class Ranked(NamedTuple):
    """Values, and their positions along an axis."""

    values: Tensor
    indices: Tensor


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def topk(
    x: Tensor,
    k: IntLike,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> Ranked:
    """The ``k`` largest or smallest values along ``axis`` (the last if None), always in order."""
    found = _C.topk(x, k, axis, largest)
    if out is None:
        return Ranked(*found)
    if not isinstance(out, (list, tuple)) or len(out) != len(found):
        raise TypeError("topk: 'out' must be a pair of Tensors")
    return Ranked(*map(_store, found, out))


def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> Ranked:
    """The ``k``th smallest value along ``axis`` (the last if None), and its position."""
    return Ranked(*_C.kthvalue(x, k, axis, keepdim))


def _chosen(results: list[Tensor], *wanted: bool) -> Any:
    extras = [result for result, is_wanted in zip(results[1:], wanted, strict=True) if is_wanted]
    return (results[0], *extras) if extras else results[0]


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements, or slices along ``axis``, always in ascending order.

    On request also where each first occurs, which of them each element is, and their counts.
    """
    return _chosen(_C.unique(x, axis, dtype), return_index, return_inverse, return_counts)


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """As ``unique``, but merges only equal neighbours, and does not sort."""
    return _chosen(_C.unique_consecutive(x, axis, dtype), False, return_inverse, return_counts)


for _method in (
    *(nonzero, where, norm, is_tensor, is_floating_point, is_complex, is_integer, increment),
    *(add_n, view, rot90, topk, kthvalue, unique, unique_consecutive),
):
    setattr(Tensor, _method.__name__, _method)
