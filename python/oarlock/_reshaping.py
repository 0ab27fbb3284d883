"""Changing a tensor's shape in place: the object comes to stand for a view of what it was."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._arguments import keyword_alias, spread_sizes
from oarlock._C import Tensor
from oarlock._typing import IntsLike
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


def copy_with_shape(x: Tensor, caller: str, value: Tensor) -> Tensor:
    """Gives ``x`` the values and shape of ``value``, in new memory unless views need the old."""
    with set_grad_enabled(_C.is_grad_enabled() and not value.stop_gradient):
        if not _C.shares_memory(x) or x.size != value.size:
            return become(x, caller, value.clone)
        _C.copy_(x, value.reshape(x.shape))
        return become(x, caller, lambda: x.reshape(value.shape))


def _become(x: Tensor, rearrange: Callable[..., Tensor], *args: Any) -> Tensor:
    return become(x, f"{rearrange.__name__}_", lambda: rearrange(x, *args))


@spread_sizes
@keyword_alias("input", "x")
def reshape_(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """As ``reshape``, but changes ``x`` and returns it."""
    return _become(x, _C.reshape, shape)


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def squeeze_(x: Tensor, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """As ``squeeze``, but changes ``x`` and returns it."""
    return _become(x, _C.squeeze, axis)


@keyword_alias("input", "x")
@keyword_alias("dim", "axis")
def unsqueeze_(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """As ``unsqueeze``, but changes ``x`` and returns it."""
    return _become(x, _C.unsqueeze, axis)


def flatten_(
    x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None
) -> Tensor:
    """As ``flatten``, but changes ``x`` and returns it."""
    return _become(x, _C.flatten, start_axis, stop_axis)


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """As ``t``, but changes ``input`` and returns it."""
    return _become(input, _C.t)


for _method in (reshape_, squeeze_, unsqueeze_, flatten_, t_):
    setattr(Tensor, _method.__name__, _method)
