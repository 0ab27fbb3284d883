"""Masks of padded sequences, and the paths of a beam search."""

from oarlock._C.api.nn.functional.extension import *
