"""The order in which samples are drawn."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from oarlock import _C
from oarlock._arguments import quote
from oarlock.tensor._conversion import array_if_pandas, as_array

_Index = TypeVar("_Index")


def check_positive(name: str, value: object) -> None:
    """Refuses all but positive integers, with Paddle's class of exception."""
    if not isinstance(value, int | np.integer) or value <= 0:
        raise AssertionError(f"{name} must be a positive integer, got {quote(value)}")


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
        return (self.indices[at] for at in _C.randperm(len(self)).tolist())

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
