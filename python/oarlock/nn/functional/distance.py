"""Distances between vectors."""

from oarlock._C.api.nn.functional.distance import *
