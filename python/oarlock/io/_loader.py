"""Turning samples into batches of tensors."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import oarlock
from oarlock._C import Tensor
from oarlock.device import check_device
from oarlock.io._dataset import TensorDataset
from oarlock.io._sampler import BatchSampler
from oarlock.profiler._timer import timed_batches


def _collate(samples: Sequence[Any]) -> Any:
    """Stacks the matching leaves of samples that share one structure."""
    first = samples[0]
    if isinstance(first, Tensor):
        return oarlock.stack([sample.detach() for sample in samples])
    if isinstance(first, np.ndarray):
        if len(shapes := {np.shape(sample) for sample in samples}) > 1:
            raise ValueError(f"DataLoader: samples differ in shape: {sorted(shapes)}")
        return np.stack(samples)
    if isinstance(first, numbers.Number | np.bool_):
        return np.array(samples)
    if isinstance(first, str | bytes):
        return list(samples)
    if isinstance(first, Mapping):
        return {key: _collate([sample[key] for sample in samples]) for key in first}
    if isinstance(first, Sequence):
        lengths = {len(sample) for sample in samples}
        if len(lengths) > 1:
            raise RuntimeError(f"DataLoader: samples differ in length: {sorted(lengths)}")
        return [_collate(field) for field in zip(*samples, strict=True)]
    raise TypeError(f"DataLoader cannot batch a {type(first).__name__}; pass a collate_fn")


def _to_tensors(batch: Any) -> Any:
    if isinstance(batch, Tensor):
        return batch.detach()
    if isinstance(batch, np.ndarray):
        return oarlock.to_tensor(batch)
    if isinstance(batch, Mapping):
        return {key: _to_tensors(field) for key, field in batch.items()}
    if isinstance(batch, list | tuple):
        return [_to_tensors(field) for field in batch]
    return batch


def _is_plain_columns(dataset: Any) -> bool:
    """Whether indexing each column once gives what collating the samples would."""
    return getattr(type(dataset), "__getitem__", None) is TensorDataset.__getitem__ and all(
        isinstance(column, Tensor) or (type(column) is np.ndarray and column.dtype.kind in "biufc")
        for column in dataset.tensors
    )


def _take_rows(columns: Sequence[Any], positions: Sequence[int]) -> list[Tensor]:
    rows = np.asarray(positions)
    index = oarlock.to_tensor(rows)
    return [
        column.detach()[index] if isinstance(column, Tensor) else oarlock.to_tensor(column[rows])
        for column in columns
    ]


class DataLoader:
    """Iterates over a dataset in batches of tensors.

    Samples may be tensors, arrays, numbers, strings, or lists and dicts of those. ``collate_fn``
    replaces the stacking of a list of samples, and ``batch_size=None`` yields single samples.
    ``batch_sampler`` yields lists of positions, and replaces ``batch_size``, ``shuffle`` and
    ``drop_last``. Shuffling draws from NumPy's global generator.

    Every batch is loaded in the calling process when it is asked for, whatever ``num_workers`` is.
    The batches and their order are those that workers would give, so the options that tune workers
    and buffers change nothing, and ``worker_init_fn`` with workers is refused. ``feed_list`` and
    ``return_list`` have no effect on eager programs, here as in Paddle.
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
        for place in places if isinstance(places, list | tuple) else [places]:
            check_device(place)
        if num_workers < 0:
            raise AssertionError(f"num_workers cannot be negative, got {num_workers}")
        if num_workers > 0 and worker_init_fn is not None:
            raise NotImplementedError("DataLoader: worker_init_fn needs worker processes")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or drop_last:
                raise AssertionError("batch_sampler replaces batch_size, shuffle and drop_last")
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        elif shuffle or drop_last:
            raise ValueError("DataLoader: shuffle and drop_last need a batch_size, not None")
        self.dataset = dataset
        self.batch_sampler = batch_sampler
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.collate_fn = collate_fn
        self.num_workers = num_workers

    def __len__(self) -> int:
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return timed_batches(self._batches())

    def _batches(self) -> Iterator[Any]:
        dataset, collate = self.dataset, self.collate_fn
        if self.batch_sampler is None:
            for position in range(len(dataset)):
                sample = dataset[position]
                yield _to_tensors(sample if collate is None else collate(sample))
        elif collate is None and _is_plain_columns(dataset):
            for positions in self.batch_sampler:
                yield _take_rows(dataset.tensors, positions)
        else:
            for positions in self.batch_sampler:
                samples = [dataset[position] for position in positions]
                yield _to_tensors((collate or _collate)(samples))

    def __call__(self) -> Iterator[Any]:
        """The same as iterating over the loader."""
        return iter(self)
