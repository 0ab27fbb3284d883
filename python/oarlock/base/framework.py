"""Paddle's internal names that programs use."""

from oarlock._debugging import backward_vlog_guard as backward_vlog_guard
from oarlock._debugging import capture_backward_subgraph_guard as capture_backward_subgraph_guard
from oarlock._debugging import vlog_guard as vlog_guard
from oarlock._parameter import Parameter

EagerParamBase = Parameter


def in_dygraph_mode() -> bool:
    """True: even a static function runs its Python eagerly."""
    return True
