"""Helpers for functions that write to a tensor, or rebind its Python object to other data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.autograd import enable_grad, set_grad_enabled


def become(x: Tensor, caller: str, make: Callable[[], Tensor]) -> Tensor:
    """Makes the object ``x`` stand for the result of ``make``."""
    if (recorder := _C.recorder()) is not None:
        recorder.rebind(x, make())
    elif isinstance(x, Tensor) and x.is_leaf and not x.stop_gradient:
        if _C.is_grad_enabled():
            raise ValueError(
                f"{caller}: a leaf with stop_gradient=False cannot be changed in "
                "place while gradients are recorded; do it under no_grad()"
            )
        _C.replace_data(x, make())  # Optimizers and hooks know it by its record.
    else:
        with enable_grad():  # Under no_grad too, it keeps its history.
            _C.rebind(x, make())
    return x


def take_memory(x: Tensor, data: Tensor) -> None:
    """As ``x.data = data``, but a computed tensor that cannot take it leaves its graph."""
    if x.is_leaf or (x.shape, x.dtype) == (data.shape, data.dtype):
        x.data = data
    else:
        _C.rebind(x, data.detach())
    if data.size and getattr(x, "_init_func", None):  # A lazy parameter now has its values.
        vars(x)["_init_func"] = None


def copy_with_shape(x: Tensor, caller: str, value: Tensor) -> Tensor:
    """Gives ``x`` the values and shape of ``value``, in new memory unless views need the old."""
    with set_grad_enabled(_C.is_grad_enabled() and not value.stop_gradient):
        if not _C.shares_memory(x) or x.size != value.size:
            return become(x, caller, value.clone)
        _C.copy_(x, value.reshape(x.shape))
        return become(x, caller, lambda: x.reshape(value.shape))


def overwrite(x: Tensor, caller: str, value: Tensor) -> Tensor:
    """Stores ``value`` over ``x``. If its dtype or rank is another, ``x`` leaves its memory."""
    is_tracked_leaf = x.is_leaf and not x.stop_gradient and _C.is_grad_enabled()
    if is_tracked_leaf or (value.dtype, value.ndim) != (x.dtype, x.ndim):
        return become(x, caller, lambda: value)
    return _C.copy_(x, value)


def combine_in_place(x: Tensor, caller: str, value: Tensor) -> Tensor:
    """As ``overwrite``, for a result that broadcasting must not have made larger than ``x``."""
    check_tensor(caller, x)
    if value.shape != x.shape:
        raise ValueError(
            f"{caller}: a result of shape {value.shape} does not fit a destination of shape "
            f"{x.shape}"
        )
    return overwrite(x, caller, value)


def rearrange_in_place(x: Tensor, rearrange: Callable[..., Tensor], *args: Any) -> Tensor:
    return become(x, f"{rearrange.__name__}_", lambda: rearrange(x, *args))


def store(value: Tensor, output: Tensor) -> Tensor:
    if not isinstance(output, Tensor):
        raise TypeError(f"assign: 'output' must be a Tensor, not {type(output).__name__}")
    if output.shape != value.shape:
        raise ValueError(f"assign: the shape {value.shape} does not fit {output.shape}")
    return _C.copy_(output, value)
