"""Taking the tensors out of nested lists, tuples and dicts, and putting them back."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock import _C
from oarlock._arguments import TOO_DEEP
from oarlock._C import Tensor


def map_nest(function: Callable[[Any], Any], value: Any, copies_all: bool = False) -> Any:
    """Applies ``function`` to all that is no container.

    Plain lists and dicts are always copied, since their owner may change them later. Any other
    container is kept if its items are, except with ``copies_all``.
    """
    if isinstance(value, dict):
        keys: Any = value.keys()
    elif isinstance(value, (list, tuple)):
        keys = range(len(value))
    else:
        return function(value)
    items = [map_nest(function, value[key], copies_all) for key in keys]
    is_same = all(item is value[key] for key, item in zip(keys, items, strict=True))
    if is_same and not copies_all and type(value) not in (list, dict):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", type(value))(items)
    twin = copy.copy(value)
    for key, item in zip(keys, items, strict=True):
        twin[key] = item
    return twin


class _Gap:
    """Where a tensor was. A trained leaf stays known, since its object has a name and more."""

    def __init__(self, index: int, tensor: Tensor) -> None:
        self.index = index
        self.leaf = tensor if tensor.is_leaf and not tensor.stop_gradient else None

    def fill(self, tensors: Sequence[Tensor]) -> Tensor:
        tensor = tensors[self.index]
        return self.leaf if self.leaf is not None and _C.is_same(self.leaf, tensor) else tensor


class Skeleton(NamedTuple):
    """A nest that keeps no activation alive."""

    nest: Any

    def fill(self, tensors: Sequence[Tensor]) -> Any:
        return map_nest(lambda x: x.fill(tensors) if isinstance(x, _Gap) else x, self.nest)


def split_nest(value: Any) -> tuple[list[Tensor], Skeleton]:
    """The distinct tensors in ``value``, and the rest of it."""
    tensors: list[Tensor] = []
    gaps: dict[int, _Gap] = {}

    def take(item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        if id(item) not in gaps:
            gaps[id(item)] = _Gap(len(tensors), item)
            tensors.append(item)
        return gaps[id(item)]

    try:
        return tensors, Skeleton(map_nest(take, value))
    except RecursionError:
        raise RecursionError(TOO_DEEP) from None
