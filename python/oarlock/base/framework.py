"""Guards for debugging."""

from oarlock._debugging import backward_vlog_guard as backward_vlog_guard
from oarlock._debugging import capture_backward_subgraph_guard as capture_backward_subgraph_guard
from oarlock._debugging import vlog_guard as vlog_guard
