"""Attention."""

from oarlock._C.api.nn.functional.sdpa import *
