"""Nests of lists, tuples and dicts, as programs take and return them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

from oarlock._arguments import TOO_DEEP
from oarlock._C import Tensor


def map_sorted(function: Callable[[Any], Any], nest: Any) -> Any:
    """Applies ``function`` to each leaf; in a dict by sorted key, whatever its order."""
    if isinstance(nest, dict):
        twin = copy.copy(nest)
        for key in sorted(nest, key=str):
            twin[key] = map_sorted(function, nest[key])
        return twin
    if isinstance(nest, (list, tuple)):
        items = [map_sorted(function, item) for item in nest]
        return getattr(nest, "_make", type(nest))(items)
    return function(nest)


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    try:
        map_sorted(found.append, nest)
    except RecursionError:
        raise RecursionError(TOO_DEEP) from None
    return found


def tensors_in(nest: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, Tensor)]


def with_tensors(nest: Any, tensors: list[Tensor]) -> Any:
    """``nest`` with these in place of its tensors."""
    rest = iter(tensors)
    return map_sorted(lambda leaf: next(rest) if isinstance(leaf, Tensor) else leaf, nest)


def references_in(json: Any, kind: str) -> Iterator[Any]:
    """The values or the stored tensors that a part of a program uses."""
    if isinstance(json, list):
        for item in json:
            yield from references_in(item, kind)
    elif isinstance(json, dict):
        if json.keys() == {kind}:
            yield json[kind]
        else:
            # An inner graph numbers its values by itself.
            skipped = ("structure", "graph") if kind == "value" else ("structure",)
            yield from references_in([v for k, v in json.items() if k not in skipped], kind)
