"""Random tensors."""

from oarlock._C.api.tensor.random import *
