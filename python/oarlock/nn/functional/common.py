"""Dropout, padding and resizing."""

from oarlock._C.api.nn.functional.common import *
