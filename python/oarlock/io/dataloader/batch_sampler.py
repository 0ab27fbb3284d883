"""Samplers that yield lists of positions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oarlock._C import get_rank, get_world_size
from oarlock.io.dataloader.dataset import IterableDataset
from oarlock.io.dataloader.sampler import (
    RandomSampler,
    Sampler,
    SequenceSampler,
    _Index,
    check_positive,
)


def in_batches(items: Iterable[_Index], size: int, drop_last: bool) -> Iterator[list[_Index]]:
    """Lists of ``size`` items, and a shorter last one unless that is dropped."""
    rest = iter(items)

    def next_batch() -> list[_Index] | None:
        batch = list(itertools.islice(rest, size))
        return batch if len(batch) >= (size if drop_last else 1) else None

    return iter(next_batch, None)  # Unlike a generator, this goes on after an exception.


class BatchSampler(Sampler[list[int]]):
    """Lists of ``batch_size`` positions, from ``sampler`` or else from all of ``dataset``.

    ``drop_last`` leaves out a last batch that is not full.
    """

    _acc_steps = 1  # Paddle's programs set it, to get that many batches joined into one.

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None):
            raise AssertionError("BatchSampler needs either a dataset or a sampler")
        if shuffle and sampler is not None:
            raise AssertionError("shuffle=True cannot be combined with a sampler")
        if isinstance(dataset, IterableDataset):
            raise AssertionError("BatchSampler needs positions, and an IterableDataset has none")
        check_positive("batch_size", batch_size)
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.sampler = sampler
        self.shuffle = shuffle
        self.batch_size = int(batch_size)
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        yield from in_batches(self.sampler, self.batch_size * self._acc_steps, self.drop_last)

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size * self._acc_steps)
        return full + 1 if rest and not self.drop_last else full


class DistributedBatchSampler(BatchSampler):
    """The batches of one of ``num_replicas`` processes; by default, of this rank of the job.

    The first positions are repeated so that all get equally many. The shuffled order depends only
    on ``epoch``, which each pass advances.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.nranks = get_world_size() if num_replicas is None else num_replicas
        self.local_rank = get_rank() if rank is None else rank
        check_positive("batch_size", batch_size)
        check_positive("num_replicas", self.nranks)
        if not isinstance(self.local_rank, int) or not 0 <= self.local_rank < self.nranks:
            raise AssertionError(
                f"rank must be from 0 to {self.nranks - 1}, got {self.local_rank!r}"
            )
        self.dataset = dataset
        self.batch_size = int(batch_size)
        self.shuffle = shuffle
        self.drop_last = drop_last
        self.epoch = 0
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        if not len(self.dataset) <= self.total_size == self.num_samples * self.nranks:
            raise AssertionError(
                f"total_size={self.total_size} must cover {len(self.dataset)} samples, and equal "
                f"num_samples * nranks, which is {self.num_samples} * {self.nranks}"
            )
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        # Whole batches are dealt out in turn, and what remains in equal runs.
        whole = self.total_size - self.total_size % (self.batch_size * self.nranks)
        rounds = order[:whole].reshape(-1, self.nranks, self.batch_size)
        rest = order[whole:].reshape(self.nranks, -1)
        own = rounds[:, self.local_rank].ravel().tolist() + rest[self.local_rank].tolist()
        yield from in_batches(own, self.batch_size * self._acc_steps, self.drop_last)

    def __len__(self) -> int:
        full, rest = divmod(self.num_samples, self.batch_size * self._acc_steps)
        return full + 1 if rest and not self.drop_last else full
