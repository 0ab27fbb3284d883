"""Warping images, and trading channels for resolution."""

from oarlock._C.api.nn.functional.vision import *
