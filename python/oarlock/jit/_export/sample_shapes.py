"""Chooses the shapes of the made-up inputs on which a function is traced.

One accepted set of shapes is enough for a correct program. Further ones only let ``jit.save``
refuse early what would otherwise fail a guard when the program runs.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from oarlock.static.input import FREE, InputSpec

Shapes: TypeAlias = tuple[tuple[int, ...], ...]
Axis: TypeAlias = tuple[int, int]  # The input's position, and its axis.

# Sizes for a free first axis, and for other free axes. The function may reject any of them; the
# later ones are for those that need large or round sizes.
_USUAL_SIZES = [(2, 2), (3, 3), (5, 5), (1, 1)]
_FURTHER_SIZES = [(4, 4), (2, 8), (6, 6), (8, 8), (3, 16), (12, 12), (16, 16), (5, 32), (32, 32)]
_FURTHER_SIZES += [(1, 64), (2, 128), (1, 224), (3, 256)]
_SCANNED_SIZES = [*range(1, 65), 72, 80, 84, 96, 100, 112, 128, 160, 192, 224, 227, 256, 299, 320]
_SCANNED_SIZES += [384, 448, 512]
_LARGEST_SIZE = 1025
_MAX_FREE_ELEMENTS = 2**22


class FreeAxes:
    def __init__(self, specs: Sequence[InputSpec]) -> None:
        self._specs = specs
        self.axes = [
            (i, axis)
            for i, spec in enumerate(specs)
            for axis, size in enumerate(spec.shape)
            if size == FREE
        ]
        # Free sizes may have to be equal, so they also change together.
        groups = [[one] for one in reversed(self.axes)]
        groups += [[p for p in self.axes if p[1] == axis] for _, axis in self.axes]
        groups += [[p for p in self.axes if p[1] in axes] for axes in (range(2, 5), (1, 2))]
        self._groups = list(dict.fromkeys(map(tuple, filter(None, [*groups, self.axes]))))

    def usual(self) -> Iterator[Shapes]:
        return self._filled(_USUAL_SIZES)

    def further(self) -> Iterator[Shapes]:
        return filter(self._is_small, self._filled(_FURTHER_SIZES))

    def _filled(self, sizes: Iterable[tuple[int, int]]) -> Iterator[Shapes]:
        declared = tuple(spec.shape for spec in self._specs)
        for first, other in sizes:
            yield _changed(declared, {p: other if p[1] else first for p in self.axes})

    def _is_small(self, shapes: Shapes) -> bool:
        free = ([shape[a] for j, a in self.axes if j == i] for i, shape in enumerate(shapes))
        return all(math.prod(sizes) <= _MAX_FREE_ELEMENTS for sizes in free)

    def with_sizes(self, base: Shapes, sizes: Iterable[int]) -> Iterator[Shapes]:
        """``base`` with each size on each group of axes."""
        for size, group in itertools.product(sizes, self._groups):
            if 0 < size <= _LARGEST_SIZE:
                yield _changed(base, dict.fromkeys(group, size))

    def varied(self, base: Shapes, axis: Axis) -> Iterator[Shapes]:
        """Shapes near ``base`` that differ from it on ``axis``."""
        for group, (factor, step) in itertools.product(self._groups, [(1, 1), (2, 0)]):
            if axis in group:
                yield _changed(base, {(i, a): base[i][a] * factor + step for i, a in group})

    def after_error(self, base: Shapes, message: str) -> Iterator[Shapes]:
        """Shapes that may suit a weight which ``base`` did not, the likeliest first."""
        return filter(self._is_small, self._after_error(base, message))

    def _after_error(self, base: Shapes, message: str) -> Iterator[Shapes]:
        named = [int(text) for text in dict.fromkeys(re.findall(r"\b\d{1,7}\b", message))]
        for i, spec in enumerate(self._specs):
            # Features may be many. So long an axis elsewhere could exhaust the memory.
            if (last := (i, len(spec.shape) - 1)) in self.axes and "INT" not in spec.dtype.name:
                yield from (_changed(base, {last: size}) for size in named if size > 0)
        yield from self.with_sizes(base, named)
        for text, (i, shape) in itertools.product(
            re.findall(r"\[(\d+(?:, \d+)+)\]", message), enumerate(base)
        ):
            aligned = zip(range(len(shape))[::-1], text.split(", ")[::-1], strict=False)
            yield _changed(base, {(i, a): int(n) for a, n in aligned if (i, a) in self.axes})
        # Behind a convolution or a concatenation, the message does not name the input's size.
        for size, group in itertools.product(_SCANNED_SIZES, self._groups):
            if all(axis > 0 for _, axis in group):
                yield _changed(base, dict.fromkeys(group, size))


def _changed(base: Shapes, sizes: dict[Axis, int]) -> Shapes:
    return tuple(
        tuple(sizes.get((i, axis), n) for axis, n in enumerate(shape))
        for i, shape in enumerate(base)
    )
