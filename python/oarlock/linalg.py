"""Linear algebra."""

from oarlock._C.api.linalg import *
from oarlock._C.api.linalg import __all__ as __all__
