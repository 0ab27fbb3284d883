"""Convolution."""

from oarlock._C.api.nn.functional.conv import *
