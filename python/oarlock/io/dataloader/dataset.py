"""Collections of samples."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from oarlock import _C
from oarlock.tensor._conversion import array_if_pandas, is_pandas

_Sample = TypeVar("_Sample")


class Dataset(Generic[_Sample]):
    """Samples by position. A subclass defines ``__getitem__`` and ``__len__``."""

    def __getitem__(self, idx: int) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")


class _NoLength(RuntimeError, TypeError):
    """Paddle's ``len`` raises its own error, but ``list(dataset)`` tolerates only TypeError."""


class IterableDataset(Dataset[_Sample]):
    """A stream of samples. A subclass defines ``__iter__``.

    Each worker of a loader runs the whole stream, unless that splits it by ``get_worker_info``.
    """

    def __iter__(self) -> Iterator[_Sample]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")

    def __getitem__(self, idx: int) -> _Sample:
        raise RuntimeError(f"{type(self).__name__} is an IterableDataset, and has no positions")

    def __len__(self) -> int:
        raise _NoLength(f"{type(self).__name__} is an IterableDataset, and has no length")


class TensorDataset(Dataset[tuple[Any, ...]]):
    """Sample ``i`` is the tuple of row ``i`` of each tensor or array."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        lengths = [len(tensor) for tensor in tensors]
        if len(set(lengths)) > 1:
            raise AssertionError(f"TensorDataset needs tensors of one length, got {lengths}")
        has_pandas = any(map(is_pandas, tensors))
        self.tensors = list(map(array_if_pandas, tensors)) if has_pandas else tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[_Sample]):
    """The samples of ``dataset`` at ``indices``."""

    def __init__(self, dataset: Dataset[_Sample], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices: Sequence[int] = array_if_pandas(indices)

    def __getitem__(self, idx: int) -> _Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def _parts(whole: object, datasets: Iterable[Any], streams: bool) -> list[Any]:
    parts = list(datasets)
    if not parts or any(isinstance(part, IterableDataset) != streams for part in parts):
        kind = "IterableDatasets" if streams else "datasets with positions"
        raise AssertionError(f"{type(whole).__name__} needs one or more {kind}")
    return parts


class ConcatDataset(Dataset[_Sample]):
    """One dataset after another."""

    def __init__(self, datasets: Iterable[Dataset[_Sample]]) -> None:
        self.datasets = _parts(self, datasets, streams=False)
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """The running totals of the datasets' lengths."""
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: int) -> _Sample:
        if idx < -len(self):
            raise ValueError(f"ConcatDataset: no position {idx} among {len(self)} samples")
        position = idx + len(self) if idx < 0 else idx
        part = bisect.bisect_right(self.cumulative_sizes, position)
        return self.datasets[part][position - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """One stream after another."""

    def __init__(self, datasets: Iterable[IterableDataset[Any]]) -> None:
        self.datasets = _parts(self, datasets, streams=True)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """Datasets side by side: sample ``i`` has the fields of sample ``i`` of each."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = _parts(self, datasets, streams=False)
        if len(set(lengths := [len(part) for part in self.datasets])) > 1:
            raise AssertionError(f"ComposeDataset needs datasets of one length, got {lengths}")

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        fields: list[Any] = []
        for part in self.datasets:
            sample = part[idx]
            fields += sample if isinstance(sample, list | tuple) else [sample]
        return tuple(fields)

    def __len__(self) -> int:
        return len(self.datasets[0])


def random_split(
    dataset: Dataset[_Sample], lengths: Sequence[float], generator: Any = None
) -> list[Subset[_Sample]]:
    """Disjoint random subsets with these lengths, or fractions.

    ``oarlock.seed`` fixes them, unless ``generator`` is given, which must be one of NumPy's.
    """
    if generator is not None and not hasattr(generator, "permutation"):
        raise NotImplementedError("random_split: generator must be NumPy's; or call seed() instead")
    total = len(dataset)
    sizes = list(lengths)
    if math.isclose(sum(sizes), 1):
        sizes = [math.floor(total * fraction) for fraction in sizes]
        for extra in range(total - int(sum(sizes))):
            sizes[extra % len(sizes)] += 1
    if sum(sizes) != total or any(size < 0 or size != int(size) for size in sizes):
        raise ValueError(f"random_split: {list(lengths)} does not divide up {total} samples")
    order = iter((generator.permutation if generator else _C.randperm)(total).tolist())
    return [Subset(dataset, list(itertools.islice(order, int(size)))) for size in sizes]
