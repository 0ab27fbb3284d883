"""The loader: which batches are made, and in which process."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from oarlock._C import Tensor
from oarlock._overrides import derived
from oarlock.device._places import place_at, place_id
from oarlock.io.dataloader.batch_sampler import BatchSampler
from oarlock.io.dataloader.dataset import IterableDataset
from oarlock.io.dataloader.fetcher import Fetcher, to_tensors
from oarlock.io.dataloader.sampler import check_positive
from oarlock.io.dataloader.worker import Failure
from oarlock.profiler.timer import timed_next

if TYPE_CHECKING:
    from oarlock.io.dataloader._pool import WorkerPool


class _NoLength(ValueError, TypeError):
    """Paddle's ``len`` raises its own error, but ``list(loader)`` tolerates only TypeError."""


class _StreamBatches:
    """The ``batch_sampler`` of a stream, which has a batch size and no positions."""

    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size


class _DataLoaderIter:
    """An iterator over batches that, as in Paddle, has the length of its loader.

    An exception from the dataset costs one batch, and its StopIteration ends the pass.
    """

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self._batches = loader._batches()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        try:
            batch = timed_next(self._batches)
            if type(batch) is Failure:
                batch.throw()
            return to_tensors(batch, self._loader._place)
        except StopIteration:
            self._batches = iter(())
            raise
        finally:
            del self  # Or a stored traceback would keep the workers alive.

    def __len__(self) -> int:
        return len(self._loader)


class DataLoader:
    """Iterates over a dataset in batches of tensors.

    Samples may be tensors, arrays, numbers, strings, or lists and dicts of those. ``collate_fn``
    replaces the stacking of a list of samples, and ``batch_size=None`` yields single samples.
    ``batch_sampler`` yields lists of positions, and replaces ``batch_size``, ``shuffle`` and
    ``drop_last``. A pass begins at ``iter``, which starts the workers and shuffles, with NumPy's
    global generator. After an exception from the dataset the pass goes on with the next batch, and
    a StopIteration ends it.

    ``num_workers`` forked processes each load up to ``prefetch_factor`` batches ahead, and the
    order stays the same. Each seeds Python's, NumPy's and Oarlock's generators differently, then
    calls ``worker_init_fn`` with its number. They end with the pass, or if ``persistent_workers``
    with the loader. A worker's death, or a wait of over ``timeout`` seconds, is a RuntimeError.

    Batches come through pipes, so the options for shared memory and the device's buffer change
    nothing. ``feed_list`` and ``return_list`` have no effect on eager programs, here as in Paddle.
    """

    # Pickles of 0.1.0 lack the attribute.
    auto_collate_batch: Any = derived(lambda self: self.batch_sampler is not None)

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
        self.places = places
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
                batch_sampler = _StreamBatches(batch_size)
        elif batch_sampler is not None:
            if batch_size != 1 or shuffle or drop_last:
                raise AssertionError("batch_sampler replaces batch_size, shuffle and drop_last")
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        if batch_size is None and shuffle:
            raise ValueError("DataLoader: shuffle needs a batch_size, not None")
        self.dataset = dataset
        self.batch_sampler = batch_sampler
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.auto_collate_batch = batch_sampler is not None
        self.collate_fn = collate_fn
        self.num_workers = num_workers
        self.prefetch_factor = prefetch_factor
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.feed_list, self.return_list = feed_list, return_list
        self.use_buffer_reader, self.reader_buffer_size = use_buffer_reader, reader_buffer_size
        self.use_shared_memory = use_shared_memory
        self._persistent_workers = persistent_workers
        self._idle_pool: WorkerPool | None = None

    @property
    def places(self) -> Any:
        """A list of the one device that batches go to."""
        return [place_at(place_id(self._place))]

    @places.setter
    def places(self, places: Any) -> None:
        listed = places if isinstance(places, list | tuple) else [places]
        if len({place_id(place) for place in listed}) > 1:
            raise NotImplementedError("DataLoader: places must name one device")
        self._place = listed[0] if listed else None

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            raise _NoLength("DataLoader: an IterableDataset has no length")
        return len(self.batch_sampler if self.auto_collate_batch else self.dataset)

    def __iter__(self) -> Iterator[Any]:
        return _DataLoaderIter(self)

    def __call__(self) -> Iterator[Any]:
        """The same as iterating over the loader."""
        return iter(self)

    def _tasks(self) -> Iterator[Any]:
        if isinstance(self.dataset, IterableDataset):
            return itertools.repeat(None)
        return iter(self.batch_sampler if self.auto_collate_batch else range(len(self.dataset)))

    def _fetcher(self) -> Fetcher:
        batched = self.auto_collate_batch
        is_stream = isinstance(self.dataset, IterableDataset)
        size = self.batch_sampler.batch_size if batched and is_stream else None
        return Fetcher(self.dataset, self.collate_fn, batched, size, self.drop_last)

    def _batches(self) -> Iterator[Any]:
        """Begins a pass at once: the program may draw from NumPy before it takes a batch."""
        if self.num_workers:
            next(batches := self._from_workers())
            return batches
        tasks = self._tasks()
        first = list(itertools.islice(tasks, 1))
        return self._fetcher().batches(itertools.chain(first, tasks))

    def _from_workers(self) -> Iterator[Any]:
        """None once the workers have their first tasks, and then the batches."""
        from oarlock.io.dataloader._pool import (
            WorkerPool,  # Keeps multiprocessing out of the import time.
        )

        # A pass takes the pool for itself, so one that overlaps it starts another.
        pool, self._idle_pool = self._idle_pool, None
        if pool is None or pool.owner != os.getpid():
            fetch = self._fetcher().batches
            pool = WorkerPool(self.num_workers, self.dataset, fetch, self.worker_init_fn)
        keep = False
        try:
            yield from pool.run(self._tasks(), self.prefetch_factor, self.timeout)
            keep = self._persistent_workers
        except GeneratorExit:
            keep = self._persistent_workers
            raise
        finally:
            if keep:
                self._idle_pool = pool
            else:
                pool.close()
