"""Datasets, and the loader that draws batches from them."""

from oarlock.io._dataset import Dataset, TensorDataset
from oarlock.io._loader import DataLoader
from oarlock.io._sampler import BatchSampler, RandomSampler, Sampler, SequenceSampler

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "RandomSampler",
    "Sampler",
    "SequenceSampler",
    "TensorDataset",
]
