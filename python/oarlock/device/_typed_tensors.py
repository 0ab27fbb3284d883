"""PyTorch's constructors of tensors with one dtype."""

from __future__ import annotations

from typing import Any, ClassVar

from oarlock import _C
from oarlock._C import Tensor
from oarlock.device._places import DeviceLike, moved, place_id


class _TypedTensor:
    _dtype: ClassVar[str]

    def __new__(cls, *args: Any, device: DeviceLike = None) -> Any:
        if all(isinstance(size, int) for size in args):
            return moved(_C.zeros(args or [0], cls._dtype), place_id(device))
        if len(args) > 1:
            raise TypeError(f"{cls.__name__}: takes sizes, or one list, array or tensor")
        (data,) = args
        made = (
            data.detach().cast(cls._dtype)
            if isinstance(data, Tensor)
            else Tensor._from_data(data, cls._dtype)
        )
        return moved(made, place_id(device))


class BFloat16Tensor(_TypedTensor):
    """Makes a tensor of bfloat16, from data or from sizes."""

    _dtype = "bfloat16"


class BoolTensor(_TypedTensor):
    """Makes a tensor of bool, from data or from sizes."""

    _dtype = "bool"


class ByteTensor(_TypedTensor):
    """Makes a tensor of uint8, from data or from sizes."""

    _dtype = "uint8"


class CharTensor(_TypedTensor):
    """Makes a tensor of int8, from data or from sizes."""

    _dtype = "int8"


class DoubleTensor(_TypedTensor):
    """Makes a tensor of float64, from data or from sizes."""

    _dtype = "float64"


class FloatTensor(_TypedTensor):
    """Makes a tensor of float32, from data or from sizes."""

    _dtype = "float32"


class HalfTensor(_TypedTensor):
    """Makes a tensor of float16, from data or from sizes."""

    _dtype = "float16"


class IntTensor(_TypedTensor):
    """Makes a tensor of int32, from data or from sizes."""

    _dtype = "int32"


class LongTensor(_TypedTensor):
    """Makes a tensor of int64, from data or from sizes."""

    _dtype = "int64"


class ShortTensor(_TypedTensor):
    """Makes a tensor of int16, from data or from sizes."""

    _dtype = "int16"
