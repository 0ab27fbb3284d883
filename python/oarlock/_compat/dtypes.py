"""Paddle's internal spellings of dtypes, and its checks of a static graph's arguments."""

from __future__ import annotations

import enum
from typing import Any

from oarlock._C import to_dtype


class VarDesc:
    """Holds ``VarType``."""

    class VarType(str, enum.Enum):
        """As in Paddle 3, functions take these as dtypes, but none equals a tensor's ``dtype``."""

        BOOL = "bool"
        UINT8 = "uint8"
        INT8 = "int8"
        INT16 = "int16"
        INT32 = "int32"
        INT64 = "int64"
        FP16 = "float16"
        BF16 = "bfloat16"
        FP32 = "float32"
        FP64 = "float64"
        COMPLEX64 = "complex64"
        COMPLEX128 = "complex128"
        FP8_E4M3FN = "float8_e4m3fn"
        FP8_E5M2 = "float8_e5m2"
        DENSE_TENSOR = "dense_tensor"
        SELECTED_ROWS = "selected_rows"


def convert_dtype(dtype: Any) -> str:
    """The name of the NumPy dtype that holds it, which for bfloat16 is "uint16"."""
    name = to_dtype(dtype).name.lower()
    return "uint16" if name == "bfloat16" else name


def check_type(*args: object, **kwargs: object) -> None:
    """Checks nothing, as in Paddle's eager mode, where each op checks its own arguments."""


check_dtype = check_variable_and_dtype = check_type
