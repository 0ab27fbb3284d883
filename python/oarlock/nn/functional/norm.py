"""Normalization."""

from oarlock._C.api.nn.functional.norm import *
