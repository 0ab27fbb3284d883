"""Masks of padded sequences, the paths of a beam search, and shifts in time."""

from oarlock._C.api.nn.functional.extension import *
