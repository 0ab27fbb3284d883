"""Making one block of the recordings of several calls, or finding the line at which they part.

A size that Python used as a plain number, as with ``len(x)``, is recorded as a check that it has
that value. If the value differs among the calls, the check goes, and the numbers that differ with
it are written as ``a * size + b``.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock.jit._save_recorder import Block, Step
from oarlock.jit._save_refusal import Line, Refusal, current_line, refusal

_FEWEST_POINTS = 3  # Two give the line, and the rest check it.
_USE_SHAPE = "Take sizes from .shape, compute on them with operators, and make tensors with full"


@dataclass
class _Escape:
    reference: Any
    values: list[Any]
    line: Line
    is_explained: bool = False


@dataclass
class Merged:
    block: Block = field(default_factory=dict)
    # What further calls could test: fitted numbers, and the limits that sizes are compared with.
    has_fits: bool = False
    limits: set[int] = field(default_factory=set)


def merge(
    blocks: Sequence[Block],
    among: str = "with the free sizes, or from one call to the next",
    fits: bool = True,
    last_has_no_grad: bool = False,
) -> Merged:
    merger = _Merger(among, fits, last_has_no_grad)
    merger.result.block = merger.block(blocks, [], current_line())
    for escape in merger.escapes:
        if not any(e.is_explained and e.values == escape.values for e in merger.escapes):
            raise merger.escape_refusal(escape)
    return merger.result


def _all_same(values: Sequence[Any]) -> bool:
    return len({repr(value) for value in values}) == 1  # 1, 1.0 and True differ.


def _line_through(xs: Sequence[Any], ys: Sequence[Any]) -> tuple[Any, Any] | None:
    if len(set(xs)) < _FEWEST_POINTS:
        return None
    other = next(i for i, x in enumerate(xs) if x != xs[0])
    rise, run = ys[other] - ys[0], xs[other] - xs[0]
    slope = rise // run if type(rise) is int else rise / run
    offset = ys[0] - slope * xs[0]
    fits = all(repr(slope * x + offset) == repr(y) for x, y in zip(xs, ys, strict=True))
    return (slope, offset) if fits else None


class _Merger:
    def __init__(self, among: str, fits: bool, last_has_no_grad: bool) -> None:
        self.result = Merged()
        self.escapes: list[_Escape] = []
        self._among = among
        self._fits = fits
        self._last_has_no_grad = last_has_no_grad
        self._numbers = itertools.count(-1, -1)  # The recorder's count upwards.

    def escape_refusal(self, escape: _Escape) -> Refusal:
        deed = f"makes a plain number of a size that varies {self._among}. {_USE_SHAPE}"
        return refusal(escape.line, deed)

    def _parting(self, line: Line, deed: str, visible: list[_Escape]) -> Refusal:
        error = refusal(line, f"{deed} {self._among}")
        if not visible:
            return error
        return Refusal(
            f"{self.escape_refusal(visible[-1])}\nAfter that, {str(error).split(' ', 1)[1]}"
        )

    def block(self, blocks: Sequence[Block], visible: list[_Escape], line: Line) -> Block:
        visible = list(visible)
        steps: list[Step] = []
        for versions in itertools.zip_longest(*(block["steps"] for block in blocks)):
            line = next(step for step in versions if step is not None)["line"]
            if not _all_same([step and (step["call"], step["results"]) for step in versions]):
                raise self._parting(line, "runs steps that change", visible)
            steps.extend(self._step(versions, visible))
        if not _all_same([block["outputs"] for block in blocks]):
            raise self._parting(line, "is followed by a return of tensors that change", visible)
        return {**blocks[0], "steps": steps}

    def _step(self, versions: Sequence[Step], visible: list[_Escape]) -> Iterator[Step]:
        first, line = versions[0], versions[0]["line"]
        if first["call"] == "size.require" and not self._keeps_check(versions, visible):
            return
        if not _all_same([(step.get("out"), step.get("graph")) for step in versions]):
            raise self._parting(line, "uses tensors that change", visible)
        before: list[Step] = []
        step = {"call": first["call"], "args": {}}
        for name in first["args"]:
            values = [version["args"][name] for version in versions]
            step["args"][name] = self._argument(values, line, visible, before)
        step.update({key: first[key] for key in ("out", "graph") if key in first})
        if "blocks" in first:
            nested = zip(*(version["blocks"] for version in versions), strict=True)
            step["blocks"] = [self.block(blocks, visible, line) for blocks in nested]
        elif "grad" in first:
            step.update(self._grad_mode([version["grad"] for version in versions], line))
        yield from before
        yield {**step, "results": first["results"]}

    def _keeps_check(self, versions: Sequence[Step], visible: list[_Escape]) -> bool:
        args, line = versions[0]["args"], versions[0]["line"]
        if not _all_same([(step["args"]["operator"], "escapes" in step) for step in versions]):
            raise refusal(
                line,
                f"compares a size, and the answer changes {self._among}. Use static.nn.cond on "
                "a tensor that holds the size",
            )
        xs, ys = zip(*(step["seen"] for step in versions), strict=True)
        if "escapes" in versions[0] and not _all_same(xs):
            escape = _Escape(args["x"], list(xs), line)
            if not self._fits or not _all_same([step["args"]["x"] for step in versions]):
                raise self.escape_refusal(escape)
            visible.append(escape)
            self.escapes.append(escape)
            return False
        if _all_same(xs) != _all_same(ys):
            limit = xs[0] if _all_same(xs) else ys[0]
            self.result.limits.update([limit] if type(limit) is int else [])
        return True

    def _grad_mode(self, modes: list[bool], line: Line) -> dict[str, bool]:
        """A step follows its caller's mode, unless the function sets one."""
        under_no_grad = modes.pop() if self._last_has_no_grad else False
        if not _all_same(modes) or (under_no_grad and not modes[0]):
            raise self._parting(line, "runs in a gradient mode that changes", [])
        return {} if modes[0] and not under_no_grad else {"grad": modes[0]}

    def _argument(
        self, values: list[Any], line: Line, visible: list[_Escape], before: list[Step]
    ) -> Any:
        def parts(lists: list[Any]) -> list[Any]:
            columns = zip(*lists, strict=True)
            return [self._argument(list(column), line, visible, before) for column in columns]

        def all_have(key: str) -> bool:
            return all(isinstance(value, dict) and key in value for value in values)

        if _all_same(values):
            return values[0]
        if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
            return parts(values)
        if all_have("slice"):
            return {"slice": parts([value["slice"] for value in values])}
        if all(type(value) in (int, float) for value in values):
            for escape in reversed(visible):
                if (fit := _line_through(escape.values, values)) is not None:
                    escape.is_explained = self.result.has_fits = True
                    scaled = self._calculate("*", escape.reference, fit[0], before)
                    return self._calculate("+", scaled, fit[1], before)
        if all_have("tensor"):
            deed = "uses a tensor that no recorded call made, and that changes"
            raise self._parting(line, deed, visible)
        raise self._parting(line, "has an argument that changes", visible)

    def _calculate(self, symbol: str, x: Any, y: Any, before: list[Step]) -> dict[str, int]:
        args, number = {"operator": symbol, "x": x, "y": y}, next(self._numbers)
        before.append({"call": "size.calculate", "args": args, "results": [number]})
        return {"value": number}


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
