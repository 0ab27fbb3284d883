"""The methods of Tensor that are named after dtypes. Some hide builtins, so they stand apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock._arguments import check_tensor
from oarlock._C import to_dtype

if TYPE_CHECKING:
    from oarlock._C import Tensor


def _cast_to(name: str) -> Callable[[Any], Tensor]:
    dtype = to_dtype(name)

    def cast(self: Any) -> Tensor:
        return self.astype(dtype)

    cast.__name__, cast.__qualname__ = name, f"Tensor.{name}"
    cast.__doc__ = f"This tensor as {name}; itself if it has that dtype."
    return cast


class Casts:
    bool = _cast_to("bool")
    uint8 = byte = _cast_to("uint8")
    int8 = char = _cast_to("int8")
    int16 = short = _cast_to("int16")
    int32 = int = _cast_to("int32")
    int64 = long = _cast_to("int64")
    float16 = half = _cast_to("float16")
    bfloat16 = _cast_to("bfloat16")
    float32 = float = _cast_to("float32")
    float64 = double = _cast_to("float64")
    complex64 = cfloat = _cast_to("complex64")
    complex128 = cdouble = _cast_to("complex128")

    def type_as(self: Any, other: Tensor) -> Tensor:
        """This tensor in the dtype of ``other``."""
        check_tensor("type_as", other, "other")
        return self.astype(other.dtype)
