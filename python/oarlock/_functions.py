"""The top-level functions of the C++ table. The build writes their stub, `_functions.pyi`."""

from oarlock import _C

_TOP_LEVEL = _C.exported(1)
globals().update(_TOP_LEVEL)
__all__ = list(_TOP_LEVEL)
