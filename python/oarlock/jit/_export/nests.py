"""Finding what a part of a program's JSON refers to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oarlock._nests import leaves as leaves
from oarlock._nests import map_sorted as map_sorted
from oarlock._nests import tensors_in as tensors_in
from oarlock._nests import with_tensors as with_tensors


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
