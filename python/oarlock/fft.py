"""Discrete Fourier transforms."""

from oarlock._C.api.fft import *
from oarlock._C.api.fft import __all__ as __all__
