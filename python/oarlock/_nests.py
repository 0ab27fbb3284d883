"""Walks nests: lists, tuples and dicts that hold each other. Anything else in one is a leaf.

Where the position of a leaf has a meaning, as among a model's inputs, dicts go by sorted keys, as
in Paddle: ``leaves``, ``tensors_in``, ``map_sorted`` and ``with_tensors``. The other functions
follow a dict's own order, which is faster.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock import _C
from oarlock._arguments import TOO_DEEP
from oarlock._C import Tensor

_PLAIN = frozenset({int, float, str})


def as_list(value: Any) -> list[Any]:
    """The items of a list or tuple; anything else is the only item."""
    return list(value) if isinstance(value, (list, tuple)) else [value]


def as_optional_list(value: Any) -> list[Any]:
    """As ``as_list``, but None has no items."""
    return [] if value is None else as_list(value)


def leaves(nest: Any, key: Callable[[Any], Any] | None = str, mappings: type = dict) -> list[Any]:
    """The leaves in order. Instances of ``mappings`` are entered, and sorted by ``key``.

    Saved programs number their inputs and outputs in the default order, so it must not change.
    """
    found: list[Any] = []
    try:
        _append_leaves(found, nest, key, mappings)
    except RecursionError:
        raise RecursionError(TOO_DEEP) from None
    return found


def _append_leaves(found: list[Any], nest: Any, key: Any, mappings: Any) -> None:
    if isinstance(nest, (list, tuple)):
        for item in nest:
            _append_leaves(found, item, key, mappings)
    elif isinstance(nest, mappings):
        for name in sorted(nest, key=key):
            _append_leaves(found, nest[name], key, mappings)
    else:
        found.append(nest)


def tensors_in(nest: Any, mappings: type = dict) -> list[Tensor]:
    """The tensors among the leaves."""
    return [leaf for leaf in leaves(nest, str, mappings) if isinstance(leaf, Tensor)]


def any_leaf(test: Callable[[Any], bool], nest: Any, seen: set[int] | None = None) -> bool:
    """Whether a leaf passes ``test``, which is not asked about plain numbers and strings.

    With ``seen``, a set of ids, no container is entered twice, however often it is shared.
    """
    if not isinstance(nest, (list, tuple, dict)):
        return type(nest) not in _PLAIN and test(nest)
    if seen is not None:
        if id(nest) in seen:
            return False
        seen.add(id(nest))
    items = nest.values() if isinstance(nest, dict) else nest
    if not _PLAIN.issuperset(map(type, items)):  # Spares a long list a call for each number.
        for item in items:
            if any_leaf(test, item, seen):
                return True
    return False


def mutable_ids(nest: Any) -> Iterator[int]:
    """The ids of the lists and dicts in a nest."""
    if isinstance(nest, (list, dict)):
        yield id(nest)
    if isinstance(nest, (list, tuple, dict)):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from mutable_ids(item)


def map_nest(
    function: Callable[[Any], Any],
    nest: Any,
    copies_all: bool = False,
    sorts: bool = False,
    key: Callable[[Any], Any] | None = str,
) -> Any:
    """A nest of the same types, with ``function`` applied to each leaf.

    Plain lists and dicts are always copied, since their owner may change them later. Any other
    container is kept if its items are, except with ``copies_all``.
    """
    if isinstance(nest, dict):
        keys: Any = sorted(nest, key=key) if sorts else nest.keys()
    elif isinstance(nest, (list, tuple)):
        keys = range(len(nest))
    else:
        return function(nest)
    items = [map_nest(function, nest[at], copies_all, sorts, key) for at in keys]
    may_keep = not copies_all and type(nest) not in (list, dict)
    if may_keep and all(item is nest[at] for at, item in zip(keys, items, strict=True)):
        return nest
    if type(nest) is list:
        return items
    if isinstance(nest, tuple):
        return getattr(nest, "_make", type(nest))(items)
    twin = copy.copy(nest)
    for at, item in zip(keys, items, strict=True):
        twin[at] = item
    return twin


def map_sorted(function: Callable[[Any], Any], nest: Any) -> Any:
    """A copy of ``nest`` with ``function`` applied to each leaf, in the order of ``leaves``."""
    return map_nest(function, nest, copies_all=True, sorts=True)


def with_tensors(nest: Any, tensors: Iterable[Tensor]) -> Any:
    """A copy of ``nest`` with these in place of ``tensors_in(nest)``."""
    rest = iter(tensors)
    return map_sorted(lambda leaf: next(rest) if isinstance(leaf, Tensor) else leaf, nest)


def map_to_plain(function: Callable[[Any], Any], nest: Any) -> Any:
    """As ``map_nest``, but every mapping becomes a dict, and every tuple a list."""
    if isinstance(nest, (list, tuple)):
        return [map_to_plain(function, item) for item in nest]
    if not isinstance(nest, Tensor) and isinstance(nest, Mapping):  # The first test is quicker.
        return {key: map_to_plain(function, item) for key, item in nest.items()}
    return function(nest)


class _Gap:
    """A tensor's place. It keeps a parameter, whose object has a name and attributes."""

    def __init__(self, index: int, tensor: Tensor) -> None:
        self.index = index
        self.leaf = tensor if tensor.is_leaf and not tensor.stop_gradient else None

    def fill(self, tensors: Sequence[Tensor]) -> Tensor:
        tensor = tensors[self.index]
        return self.leaf if self.leaf is not None and _C.is_same(self.leaf, tensor) else tensor


class Skeleton(NamedTuple):
    """A nest without its tensors, so that it keeps no activation alive."""

    nest: Any

    def fill(self, tensors: Sequence[Tensor]) -> Any:
        return map_nest(lambda x: x.fill(tensors) if isinstance(x, _Gap) else x, self.nest)


def split_nest(nest: Any) -> tuple[list[Tensor], Skeleton]:
    """The distinct tensors in ``nest``, and the rest of it."""
    tensors: list[Tensor] = []
    gaps: dict[int, _Gap] = {}

    def take(item: Any) -> Any:
        if not issubclass(type(item), Tensor):  # A sparse tensor only passes for one.
            return item
        if id(item) not in gaps:
            gaps[id(item)] = _Gap(len(tensors), item)
            tensors.append(item)
        return gaps[id(item)]

    try:
        return tensors, Skeleton(map_nest(take, nest))
    except RecursionError:
        raise RecursionError(TOO_DEEP) from None
