"""The order in which samples are drawn."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

import oarlock
from oarlock._arguments import quote
from oarlock._C import get_rank, get_world_size
from oarlock._conversion import array_if_pandas, as_array
from oarlock.io._dataset import IterableDataset

_Index = TypeVar("_Index")


def check_positive(name: str, value: object) -> None:
    """Refuses all but positive integers, with Paddle's class of exception."""
    if not isinstance(value, int | np.integer) or value <= 0:
        raise AssertionError(f"{name} must be a positive integer, got {quote(value)}")


def in_batches(items: Iterable[_Index], size: int, drop_last: bool) -> Iterator[list[_Index]]:
    """Lists of ``size`` items, and a shorter last one unless that is dropped."""
    rest = iter(items)

    def next_batch() -> list[_Index] | None:
        batch = list(itertools.islice(rest, size))
        return batch if len(batch) >= (size if drop_last else 1) else None

    return iter(next_batch, None)  # Unlike a generator, this goes on after an exception.


class Sampler(Generic[_Index]):
    """Yields positions in a dataset. A subclass defines ``__iter__``, and ``__len__`` if it can."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[_Index]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")


class SequenceSampler(Sampler[int]):
    """Every position, in order."""

    def __init__(self, data_source: Any) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """``num_samples`` random positions, by default as many as there are samples.

    They come from ``generator`` if one is given, and otherwise, as in Paddle, from NumPy's global
    generator: ``numpy.random.seed`` fixes them, and ``oarlock.seed`` does not.
    """

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterable[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        if not isinstance(replacement, bool):
            raise TypeError(f"replacement must be True or False, got {quote(replacement)}")
        if num_samples is not None:
            if num_samples <= 0:
                raise ValueError(f"num_samples must be positive, got {num_samples}")
            if not replacement and num_samples > len(data_source):
                raise ValueError(
                    f"cannot draw {num_samples} of {len(data_source)} samples without replacement"
                )
        self.replacement = replacement
        self.generator = generator
        self._num_samples = num_samples

    @property
    def num_samples(self) -> int:
        """How many positions one pass yields."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, self.num_samples)
        drawn = np.random.choice(len(self.data_source), self.num_samples, self.replacement)
        return iter(drawn.tolist())

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """``indices`` in a random order, which ``oarlock.seed`` fixes."""

    def __init__(self, indices: Sequence[int]) -> None:
        if len(indices) == 0:
            raise ValueError("SubsetRandomSampler: indices is empty")
        self.indices: Sequence[int] = array_if_pandas(indices)

    def __iter__(self) -> Iterator[int]:
        return (self.indices[at] for at in oarlock.randperm(len(self)).tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Positions drawn in proportion to ``weights``, from NumPy's global generator."""

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        if not isinstance(num_samples, int) or num_samples <= 0:
            raise ValueError(f"num_samples must be a positive integer, got {quote(num_samples)}")
        self.weights = weights
        self.num_samples = num_samples
        self.replacement = replacement

    def __iter__(self) -> Iterator[int]:
        weights = as_array(self.weights, np.float64)
        weights = weights[0] if weights.ndim == 2 and len(weights) == 1 else weights
        if weights.ndim != 1 or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
            raise AssertionError("weights must be a row of finite numbers >= 0, not all of them 0")
        chances = weights / weights.sum()
        drawn = np.random.choice(len(chances), self.num_samples, self.replacement, chances)
        return iter(drawn.tolist())

    def __len__(self) -> int:
        return self.num_samples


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
