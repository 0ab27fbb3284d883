"""Numbering the nodes of a subgraph."""

from oarlock._C.api.geometric.reindex import *
