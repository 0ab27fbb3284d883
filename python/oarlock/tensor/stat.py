"""Statistics."""

from oarlock._C.api.tensor.stat import *
