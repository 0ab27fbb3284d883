"""Signals in overlapping frames, and their short-time Fourier transform."""

from oarlock._C.api.signal import *
from oarlock._C.api.signal import __all__ as __all__
