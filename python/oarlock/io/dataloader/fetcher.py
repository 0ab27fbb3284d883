"""Turning samples into batches."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import map_to_plain
from oarlock.device._places import moved, place_id
from oarlock.io.dataloader.batch_sampler import in_batches
from oarlock.io.dataloader.dataset import IterableDataset, TensorDataset
from oarlock.tensor._conversion import is_pandas
from oarlock.tensor.creation import to_tensor


def _collate(samples: Sequence[Any]) -> Any:
    """Stacks the matching leaves of samples that share one structure."""
    first = samples[0]
    if isinstance(first, Tensor):
        return _C.stack([x.detach() if isinstance(x, Tensor) else to_tensor(x) for x in samples])
    if isinstance(first, np.ndarray) or is_pandas(first):
        if len(shapes := {tuple(np.shape(sample)) for sample in samples}) > 1:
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


def to_tensors(batch: Any, place: Any) -> Any:
    """The batch with tensors for its arrays, on that device or else the current one."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return moved(leaf.detach(), place_id(place))
        return to_tensor(leaf, place=place) if isinstance(leaf, np.ndarray) else leaf

    return map_to_plain(convert, batch)


def _is_plain_columns(dataset: Any) -> bool:
    """Whether indexing each column once gives what collating the samples would."""
    return getattr(type(dataset), "__getitem__", None) is TensorDataset.__getitem__ and all(
        isinstance(column, Tensor) or (type(column) is np.ndarray and column.dtype.kind in "biufc")
        for column in dataset.tensors
    )


def _take_rows(columns: Sequence[Any], positions: Sequence[int]) -> list[Tensor]:
    rows = np.asarray(positions)
    index = to_tensor(rows, place="cpu")
    return [
        column.detach()[index] if isinstance(column, Tensor) else to_tensor(column[rows])
        for column in columns
    ]


def _take_samples(dataset: Any, positions: Iterable[Any]) -> list[Any]:
    return [dataset[position] for position in positions]


class Fetcher(NamedTuple):
    """How batches are made, in the calling process or in a worker."""

    dataset: Any
    collate_fn: Callable[[Any], Any] | None
    batched: bool
    batch_size: int | None
    drop_last: bool

    def batches(self, tasks: Iterable[Any]) -> Iterator[Any]:
        """One batch for each position or list of positions. A stream does not need them.

        These are maps, since a generator would end at the dataset's first exception, and turn its
        StopIteration into an error.
        """
        dataset, collate = self.dataset, self.collate_fn
        items: Iterator[Any]
        if isinstance(dataset, IterableDataset):
            items = iter(dataset)
            if self.batch_size is not None:
                items = in_batches(items, self.batch_size, self.drop_last)
        elif not self.batched:
            items = map(partial(operator.getitem, dataset), tasks)
        elif collate is None and _is_plain_columns(dataset):
            return map(partial(_take_rows, dataset.tensors), tasks)
        else:
            items = map(partial(_take_samples, dataset), tasks)
        if collate is None:
            return map(_collate, items) if self.batched else items
        return map(collate, items)
