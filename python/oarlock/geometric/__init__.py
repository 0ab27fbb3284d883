"""Learning on graphs: segment reductions, message passing, and sampling neighbours."""

from oarlock.geometric.math import segment_max, segment_mean, segment_min, segment_sum
from oarlock.geometric.message_passing import send_u_recv, send_ue_recv, send_uv
from oarlock.geometric.reindex import reindex_graph, reindex_heter_graph
from oarlock.geometric.sampling import sample_neighbors, weighted_sample_neighbors

__all__ = [
    "reindex_graph",
    "reindex_heter_graph",
    "sample_neighbors",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "send_u_recv",
    "send_ue_recv",
    "send_uv",
    "weighted_sample_neighbors",
]
