"""Steps and blocks as JSON, in the form that docs/programs.md gives."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

# Until the traces are merged, a step also has its source "line", and may have "seen" (the sizes in
# this trace) and "specializes" (whether it checks a "size" or a "rank" that Python read).
Step: TypeAlias = dict[str, Any]
Block: TypeAlias = dict[str, Any]

INT64 = range(-(2**63), 2**63)


def encode_number(number: Any) -> Any:
    if isinstance(number, complex):
        return {"complex": [encode_number(number.real), encode_number(number.imag)]}
    if isinstance(number, float):
        return float(number) if math.isfinite(number) else {"float": str(float(number))}
    if isinstance(number, bool):
        return number
    return int(number) if int(number) in INT64 else float(number)


def references_in(json: Any, kind: str) -> Iterator[Any]:
    """What a part of a program uses: ids for the kind "value", and keys for "tensor"."""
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


def with_references(json: Any, references: Mapping[str, Any]) -> Any:
    """A copy in which each stored tensor's key is replaced by its entry in ``references``."""
    if isinstance(json, list):
        return [with_references(item, references) for item in json]
    if not isinstance(json, dict):
        return json
    if isinstance(json.get("tensor"), str):
        return references[json["tensor"]]
    return {key: with_references(value, references) for key, value in json.items()}


def without_unused_sizes(block: Block) -> Block:
    used = set(references_in(block["outputs"], "value"))
    steps = []
    for step in reversed(block["steps"]):
        if step["call"] in ("size.read", "size.calculate") and step["results"][0] not in used:
            continue
        if "blocks" in step:
            step = {**step, "blocks": [without_unused_sizes(inner) for inner in step["blocks"]]}
        used.update(references_in(step, "value"))
        steps.append(step)
    return {**block, "steps": steps[::-1]}
