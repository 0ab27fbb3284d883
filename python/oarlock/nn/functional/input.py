"""Turning ids into vectors."""

from oarlock._C.api.nn.functional.input import *
