"""The parameters of a distribution, and the values that it is asked about, as tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor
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


def like(value: Any, model: Tensor) -> Tensor:
    """``value`` in the dtype of ``model``."""
    if not isinstance(value, Tensor):
        return to_tensor(value, model.dtype)
    return value if value.dtype == model.dtype else value.astype(model.dtype)
