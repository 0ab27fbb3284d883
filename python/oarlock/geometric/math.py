"""Reductions over segments of rows."""

from oarlock._C.api.geometric.math import *
