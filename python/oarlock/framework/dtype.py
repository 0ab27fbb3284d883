"""The limits of the dtypes."""

from __future__ import annotations

import numpy as np

from oarlock._arguments import keyword_alias
from oarlock._C import dtype as dtype
from oarlock._C import to_dtype
from oarlock._typing import DTypeLike

# The bits of the exponent and of the fraction.
_FLOAT_FORMATS = {"float16": (5, 10), "bfloat16": (8, 7), "float32": (8, 23), "float64": (11, 52)}
_PARTS = {"complex64": "float32", "complex128": "float64"}


class FloatLimits:
    """What ``finfo`` tells."""

    def __init__(self, name: str) -> None:
        exponent, fraction = _FLOAT_FORMATS[name]
        bias = 2 ** (exponent - 1) - 1
        self.eps: float = 2.0**-fraction
        self.max: float = (2 - self.eps) * 2.0**bias
        self.min = -self.max
        self.resolution: float = 10.0 ** -int(fraction * np.log10(2))
        self.smallest_normal: float = 2.0 ** (1 - bias)
        self.tiny = self.smallest_normal
        self.bits = 1 + exponent + fraction
        self.dtype = name

    def __repr__(self) -> str:
        names = ("min", "max", "eps", "resolution", "smallest_normal", "tiny")
        numbers = ", ".join(f"{name}={getattr(self, name):g}" for name in names)
        return f"paddle.finfo({numbers}, bits={self.bits}, dtype={self.dtype})"


class IntegerLimits:
    """What ``iinfo`` tells."""

    def __init__(self, name: str) -> None:
        limits = np.iinfo(name)
        self.min, self.max, self.bits, self.dtype = limits.min, limits.max, limits.bits, name

    def __repr__(self) -> str:
        return f"paddle.iinfo(min={self.min}, max={self.max}, bits={self.bits}, dtype={self.dtype})"


@keyword_alias("type", "dtype")
def finfo(dtype: DTypeLike) -> FloatLimits:
    """The range and precision of a floating dtype, or of the parts of a complex one."""
    name = to_dtype(dtype).name.lower()
    name = _PARTS.get(name, name)
    if name not in _FLOAT_FORMATS:
        raise ValueError(f"finfo: {name} is neither floating nor complex")
    return FloatLimits(name)


@keyword_alias("type", "dtype")
def iinfo(dtype: DTypeLike) -> IntegerLimits:
    """The range of an integer dtype."""
    name = to_dtype(dtype).name.lower()
    if "int" not in name:
        raise ValueError(f"iinfo: {name} is not an integer dtype")
    return IntegerLimits(name)
