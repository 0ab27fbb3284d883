"""Utilities."""

from oarlock.autograd._debugging import (
    backward_vlog_guard,
    capture_backward_subgraph_guard,
    vlog_guard,
)
from oarlock.utils import bwd_graph_utils, dlpack, unique_name
