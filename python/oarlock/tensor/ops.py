"""Element-wise functions of one tensor. ``oarlock.tensor.math`` has them too."""

from oarlock._C.api.tensor.ops import *
