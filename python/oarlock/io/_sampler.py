"""The order in which samples are drawn."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

_Index = TypeVar("_Index")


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
            raise TypeError(f"replacement must be True or False, got {replacement!r}")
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


class BatchSampler(Sampler[list[int]]):
    """Lists of ``batch_size`` positions, from ``sampler`` or else from all of ``dataset``.

    ``drop_last`` leaves out a last batch that is not full.
    """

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
        if not isinstance(batch_size, int | np.integer) or batch_size <= 0:
            raise AssertionError(f"batch_size must be a positive integer, got {batch_size!r}")
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.sampler = sampler
        self.shuffle = shuffle
        self.batch_size = int(batch_size)
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        positions = iter(self.sampler)
        shortest = self.batch_size if self.drop_last else 1
        while len(batch := list(itertools.islice(positions, self.batch_size))) >= shortest:
            yield batch

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size)
        return full + 1 if rest and not self.drop_last else full
