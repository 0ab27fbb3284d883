"""Pooling."""

from oarlock._C.api.nn.functional.pooling import *
