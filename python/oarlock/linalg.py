"""Linear algebra."""

import os as _os
from importlib.machinery import PathFinder as _PathFinder

from oarlock import _C
from oarlock._C.api.linalg import *
from oarlock._C.api.linalg import __all__ as __all__


def _locate_lapack() -> None:
    """Importing the package would load its library, which is left until a kernel needs it."""
    package = _PathFinder.find_spec("scipy_openblas32")
    if package is not None and package.origin is not None:
        folder = _os.path.dirname(package.origin)
        _C.set_lapack_library(_os.path.join(folder, "lib", "libscipy_openblas.so"))


_locate_lapack()
