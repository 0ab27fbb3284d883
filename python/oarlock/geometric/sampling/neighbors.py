"""Choosing among the neighbours of nodes."""

from oarlock._C.api.geometric.sampling.neighbors import *
