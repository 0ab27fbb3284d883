"""Dumping a part of the backward graph."""

from oarlock.autograd._debugging import (
    capture_backward_subgraph_guard as capture_backward_subgraph_guard,
)
