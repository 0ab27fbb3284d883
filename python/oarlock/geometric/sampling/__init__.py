"""Sampling graphs."""

from oarlock.geometric.sampling.neighbors import sample_neighbors, weighted_sample_neighbors
