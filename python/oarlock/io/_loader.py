"""The loader: which batches are made, and in which process."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from oarlock._C import Tensor
from oarlock.device._places import place_id
from oarlock.io._dataset import IterableDataset
from oarlock.io._fetch import Fetcher, to_tensors
from oarlock.io._sampler import BatchSampler, check_positive
from oarlock.profiler._timer import timed_batches

if TYPE_CHECKING:
    from oarlock.io._pool import WorkerPool


class _NoLength(ValueError, TypeError):
    """Paddle raises the first, and ``list(loader)`` goes on only after the second."""


class _Pass:
    """An iterator over batches that, as in Paddle, has the length of its loader."""

    def __init__(self, loader: DataLoader, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


class DataLoader:
    """Iterates over a dataset in batches of tensors.

    Samples may be tensors, arrays, numbers, strings, or lists and dicts of those. ``collate_fn``
    replaces the stacking of a list of samples, and ``batch_size=None`` yields single samples.
    ``batch_sampler`` yields lists of positions, and replaces ``batch_size``, ``shuffle`` and
    ``drop_last``. Shuffling draws from NumPy's global generator.

    ``num_workers`` forked processes each load up to ``prefetch_factor`` batches ahead, and the
    order stays the same. Each seeds Python's, NumPy's and Oarlock's generators differently, then
    calls ``worker_init_fn`` with its number. They end with the pass, or if ``persistent_workers``
    with the loader. A worker's death, or a wait of over ``timeout`` seconds, is a RuntimeError.

    Batches come through pipes, so the options for shared memory and the device's buffer change
    nothing. ``feed_list`` and ``return_list`` have no effect on eager programs, here as in Paddle.
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Tensor] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: int = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        listed = places if isinstance(places, list | tuple) else [places]
        if len({place_id(place) for place in listed}) > 1:
            raise NotImplementedError("DataLoader: places must name one device")
        self._place = listed[0] if listed else None
        if num_workers < 0:
            raise AssertionError(f"num_workers cannot be negative, got {num_workers}")
        if timeout < 0:
            raise AssertionError(f"timeout cannot be negative, got {timeout}")
        check_positive("prefetch_factor", prefetch_factor)
        if isinstance(dataset, IterableDataset):
            if shuffle or batch_sampler is not None:
                raise ValueError("DataLoader: an IterableDataset takes no shuffle or batch_sampler")
            if batch_size is not None:
                check_positive("batch_size", batch_size)
        elif batch_sampler is not None:
            if batch_size != 1 or shuffle or drop_last:
                raise AssertionError("batch_sampler replaces batch_size, shuffle and drop_last")
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        if batch_size is None and (shuffle or drop_last):
            raise ValueError("DataLoader: shuffle and drop_last need a batch_size, not None")
        self.dataset = dataset
        self.batch_sampler = batch_sampler
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.collate_fn = collate_fn
        self.num_workers = num_workers
        self.prefetch_factor = prefetch_factor
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self._persistent_workers = persistent_workers
        self._idle_pool: WorkerPool | None = None

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            raise _NoLength("DataLoader: an IterableDataset has no length")
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        batches = self._from_workers() if self.num_workers else self._from_here()
        return _Pass(self, timed_batches(batches))

    def __call__(self) -> Iterator[Any]:
        """The same as iterating over the loader."""
        return iter(self)

    def _tasks(self) -> Iterator[Any]:
        if isinstance(self.dataset, IterableDataset):
            return itertools.repeat(None)
        return iter(range(len(self.dataset)) if self.batch_sampler is None else self.batch_sampler)

    def _fetcher(self) -> Fetcher:
        batched = self.batch_sampler is not None or self.batch_size is not None
        return Fetcher(self.dataset, self.collate_fn, batched, self.batch_size, self.drop_last)

    def _from_here(self) -> Iterator[Any]:
        for batch in self._fetcher().batches(self._tasks()):
            yield to_tensors(batch, self._place)

    def _from_workers(self) -> Iterator[Any]:
        from oarlock.io._pool import WorkerPool  # Keeps multiprocessing out of the import time.

        # A pass takes the pool for itself, so one that overlaps it starts another.
        pool, self._idle_pool = self._idle_pool, None
        if pool is None or pool.owner != os.getpid():
            fetch = self._fetcher().batches
            pool = WorkerPool(self.num_workers, self.dataset, fetch, self.worker_init_fn)
        keep = False
        try:
            for batch in pool.run(self._tasks(), self.prefetch_factor, self.timeout):
                yield to_tensors(batch, self._place)
            keep = self._persistent_workers
        except GeneratorExit:
            keep = self._persistent_workers
            raise
        finally:
            if keep:
                self._idle_pool = pool
            else:
                pool.close()
