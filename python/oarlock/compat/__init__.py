"""Functions and layers with the parameters that PyTorch gives them."""

from oarlock.compat import nn
from oarlock.compat._functions import (
    equal,
    max,
    median,
    min,
    nanmedian,
    seed,
    slogdet,
    sort,
    split,
    unique,
)

__all__ = [
    "equal",
    "max",
    "median",
    "min",
    "nanmedian",
    "seed",
    "slogdet",
    "sort",
    "split",
    "unique",
]
