"""Making tensors."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C.api.tensor.creation import *
from oarlock._typing import DTypeLike
from oarlock.base.framework import Parameter
from oarlock.base.param_attr import InitializerLike, ParamAttrLike, new_parameter, to_param_attr
from oarlock.base.unique_name import next_name
from oarlock.device._places import DeviceLike, Place, moved, place_at, place_id
from oarlock.tensor._conversion import as_array
from oarlock.tensor._conversion import as_tensor as _from_data
from oarlock.tensor._in_place import copy_with_shape, store


def to_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A new leaf tensor with a copy of ``data``: a number, nested lists, an array or a tensor.

    Arrays and tensors keep their dtype. Python floats get the default dtype, and integers int64.
    Without ``place``, it is on the current device.
    """
    if isinstance(data, Tensor):
        tensor = data.detach().clone().astype(data.dtype if dtype is None else dtype)
    else:
        tensor = _from_data(data, dtype)
    if place is not None or _C.has_devices():
        tensor = moved(tensor, place_id(place))
    if stop_gradient is not True:
        tensor.stop_gradient = False if stop_gradient is None else stop_gradient
    return tensor


def as_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """``to_tensor`` with PyTorch's parameters. As in Paddle, it always copies."""
    return to_tensor(data, dtype, place_at(place_id(device, pin_memory)), not requires_grad)


def asarray(
    obj: Any,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """``to_tensor`` with the array API's parameters. As in Paddle, it always copies."""
    return as_tensor(obj, dtype, device, requires_grad)


def from_numpy(ndarray: np.ndarray[Any, Any]) -> Tensor:
    """A CPU tensor with a copy of an array, as Paddle makes it. ``from_dlpack`` shares memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: needs a NumPy array, not {type(ndarray).__name__}")
    return to_tensor(ndarray, place="cpu")


def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """A tensor without elements, for ``assign`` to fill."""
    tensor = _C.empty([0], dtype)
    tensor.persistable = persistable
    if name is not None:
        tensor.name = name
    return tensor


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike,
    name: str | None = None,
    attr: ParamAttrLike = None,
    is_bias: bool = False,
    default_initializer: InitializerLike | None = None,
) -> Parameter:
    """A new trainable tensor.

    The initializer of ``attr`` comes first, then ``default_initializer``. With neither, a bias is
    zero and a weight is Xavier uniform. ``name`` counts only when there is no ``attr``.
    """
    options = to_param_attr(name if attr is None else attr)
    owner = next_name("create_parameter")
    return new_parameter(owner, shape, dtype, options, is_bias, default_initializer)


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
    return store(value, output)
