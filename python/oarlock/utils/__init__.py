"""Utilities."""

from oarlock.autograd._debugging import (
    backward_vlog_guard,
    capture_backward_subgraph_guard,
    vlog_guard,
)
from oarlock.utils import bwd_graph_utils, dlpack, download, unique_name
from oarlock.utils._versions import require_version
from oarlock.utils.deprecated import deprecated
from oarlock.utils.install_check import run_check
from oarlock.utils.layers_utils import flatten, is_sequence, map_structure, pack_sequence_as
from oarlock.utils.lazy_import import try_import
