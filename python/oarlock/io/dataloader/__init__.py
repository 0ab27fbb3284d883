"""Datasets, samplers, and the workers of ``DataLoader``."""

from oarlock.io.dataloader.batch_sampler import BatchSampler, DistributedBatchSampler
from oarlock.io.dataloader.dataset import (
    ChainDataset,
    ComposeDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    random_split,
)
from oarlock.io.dataloader.sampler import (
    RandomSampler,
    Sampler,
    SequenceSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from oarlock.io.dataloader.worker import get_worker_info
