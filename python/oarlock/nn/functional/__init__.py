"""The computations of layers, as functions that hold no state."""

import typing as _typing

from oarlock._C.api.nn.functional import *
from oarlock.nn.functional import common, conv, input, loss, norm, pooling, sdpa, vision
from oarlock.nn.functional.activation import celu

if not _typing.TYPE_CHECKING:  # A type checker would read a computed list as empty.
    __all__ = sorted(name for name, value in globals().items() if callable(value))
