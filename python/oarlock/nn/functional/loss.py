"""Losses."""

from oarlock._C.api.nn.functional.loss import *
