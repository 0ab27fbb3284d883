"""Utilities."""

from oarlock._debugging import backward_vlog_guard, capture_backward_subgraph_guard, vlog_guard
from oarlock.utils import dlpack, unique_name
