"""The parameters of a distribution, and the values that it is asked about, as tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._dtypes import float16, float32, float64
from oarlock.tensor._conversion import as_array
from oarlock.tensor.attribute import is_complex, is_floating_point
from oarlock.tensor.creation import to_tensor

NEVER_CALLED = ("_validate_args", "_check_values_dtype_in_probs")


def _as_array(caller: str, value: Any) -> np.ndarray:
    array = as_array(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{caller}: expected numbers, an array or a tensor, got {quote(value)}")
    if isinstance(value, np.ndarray) and array.dtype.char in "fdFD":
        return array
    return array.astype("complex64" if array.dtype.kind == "c" else "float32")


def parameter(caller: str, value: Any) -> Tensor:
    """Floating tensors and arrays keep their dtype. All else gets single precision."""
    if not isinstance(value, Tensor):
        return to_tensor(_as_array(caller, value))
    is_inexact = is_floating_point(value) or is_complex(value)
    return value if is_inexact else value.astype("float32")


def joint_shape(caller: str, a: Tensor, b: Tensor) -> tuple[int, ...]:
    first, second = tuple(a.shape), tuple(b.shape)
    try:
        return first if first == second else np.broadcast_shapes(first, second)
    except ValueError:
        raise ValueError(f"{caller}: the shapes {a.shape} and {b.shape} do not broadcast") from None


def parameter_pair(caller: str, first: Any, second: Any) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """Both as tensors, and the shape that they broadcast to.

    Tensors stay the same objects, so the distribution follows an optimizer's updates to them.
    """
    a, b = parameter(caller, first), parameter(caller, second)
    # A number beside a tensor takes its dtype, without passing through single precision.
    if isinstance(first, Tensor) and isinstance(second, int | float):
        b = like(second, a.real())
    elif isinstance(second, Tensor) and isinstance(first, int | float):
        a = like(first, b)
    shape = joint_shape(caller, a, b)
    if not isinstance(first, Tensor) and not isinstance(second, Tensor):
        a, b = a.expand(shape), b.expand(shape)
    return a, b, shape


def broadcast_parameters(caller: str, *values: Any) -> list[Tensor]:
    """As real tensors of one shape and dtype. A tensor that has both stays the same object."""
    tensors = [parameter(caller, value) for value in values]
    if any(map(is_complex, tensors)):
        raise TypeError(f"{caller}: the parameters must be real")
    pairs = list(zip(values, tensors, strict=True))
    deciding = [tensor for value, tensor in pairs if not isinstance(value, int | float)]
    model = max(deciding or tensors, key=Tensor.element_size)
    tensors = [like(x if isinstance(x, int | float) else tensor, model) for x, tensor in pairs]
    for tensor in tensors:
        model = model.expand(joint_shape(caller, model, tensor))
    return [x if x.shape == model.shape else x.expand(model.shape) for x in tensors]


def check_positive(caller: str, name: str, value: Tensor) -> None:
    if not (value > 0).all():
        raise ValueError(f"{caller}: {name} must be positive, but holds {value.min().item()}")


def inside_unit_interval(x: Tensor) -> Tensor:
    """Clipped to a rounding error inside (0, 1)."""
    margin = {float64: 2**-52, float32: 2**-23, float16: 2**-10}.get(x.dtype, 2**-7)
    return x.clip(margin, 1 - margin)


def open_uniform(shape: tuple[int, ...], model: Tensor) -> Tensor:
    """Draws in (0, 1), of at least single precision, for inverting a distribution function."""
    return inside_unit_interval(_C.rand(shape, float64 if model.dtype == float64 else float32))


def sum_rightmost(value: Tensor, count: int) -> Tensor:
    return value.sum(list(range(-count, 0))) if count > 0 else value


def like(value: Any, model: Tensor) -> Tensor:
    """``value`` in the dtype of ``model``."""
    if not isinstance(value, Tensor):
        return to_tensor(value, model.dtype)
    return value if value.dtype == model.dtype else value.astype(model.dtype)
