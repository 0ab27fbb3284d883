"""Checks that the traces of several calls make one block, or finds the line where they diverge.

Where Python compared a size or read its plain value, a trace has a guard ("size.require") that the
program repeats. A guard that holds in only some of the calls is refused here.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.jit._export.refusal import Line, Refusal, current_line, refusal
from oarlock.jit._export.steps import Block, Step, references_in

_SPECIALIZED = {
    "size": "makes a plain number of a size that varies {}. Compute on it with operators, without "
    "str(), int() or float(), and loop with static.nn.while_loop; or fix it in input_spec",
    "rank": "needs the number of axes of a squeezed tensor, which varies {}. Name the axes to "
    "squeeze",
}


class Merged(NamedTuple):
    block: Block
    limits: set[int]  # The numbers that varying sizes are compared with, or taken modulo.


def merge(
    blocks: Sequence[Block],
    when: str = "with the free sizes, or from one call to the next",
    last_has_no_grad: bool = False,
) -> Merged:
    merger = _Merger(when, last_has_no_grad)
    return Merged(merger.block(blocks, current_line()), merger.limits)


def _all_same(values: Sequence[Any]) -> bool:
    return len({repr(value) for value in values}) == 1  # 1, 1.0 and True differ.


class _Merger:
    def __init__(self, when: str, last_has_no_grad: bool) -> None:
        self.limits: set[int] = set()
        self._when = when
        self._last_has_no_grad = last_has_no_grad
        # For each traced number, the varying sizes that it grows with.
        self._sources: dict[int, set[int]] = {}

    def _divergence(self, line: Line, action: str) -> Refusal:
        return refusal(line, f"{action} {self._when}")

    def block(self, blocks: Sequence[Block], line: Line) -> Block:
        steps: list[Step] = []
        for versions in itertools.zip_longest(*(block["steps"] for block in blocks)):
            line = next(step for step in versions if step is not None)["line"]
            if not _all_same([step and (step["call"], step["results"]) for step in versions]):
                raise self._divergence(line, "runs steps that change")
            steps.append(self._step(versions))
        if not _all_same([block["outputs"] for block in blocks]):
            raise self._divergence(line, "is followed by a return of tensors that change")
        return {**blocks[0], "steps": steps}

    def _step(self, versions: Sequence[Step]) -> Step:
        first, line = versions[0], versions[0]["line"]
        if first["call"] == "size.require":
            self._check_requirement(versions)
        elif first["call"].startswith("size."):
            self._note_sources(versions)
        if not _all_same([(step.get("out"), step.get("graph")) for step in versions]):
            raise self._divergence(line, "uses tensors that change")
        if not _all_same([list(references_in(step["args"], "tensor")) for step in versions]):
            raise self._divergence(
                line, "uses a tensor that no recorded call made, and that changes"
            )
        if not _all_same([step["args"] for step in versions]):
            raise self._divergence(line, "has an argument that changes")
        step: Step = {key: first[key] for key in ("call", "args", "out", "graph") if key in first}
        if "blocks" in first:
            nested = zip(*(version["blocks"] for version in versions), strict=True)
            step["blocks"] = [self.block(blocks, line) for blocks in nested]
        elif "grad" in first:
            step.update(self._grad_mode([version["grad"] for version in versions], line))
        return {**step, "results": first["results"]}

    def _note_sources(self, versions: Sequence[Step]) -> None:
        args, (number,) = versions[0]["args"], versions[0]["results"]
        sources = self._sources_of(args)
        if not sources and not _all_same([step["seen"] for step in versions]):
            sources = {number}
        is_remainder = args.get("operator") == "%"
        if is_remainder and sources and type(args["y"]) is int:
            self.limits.add(args["y"])
        self._sources[number] = set() if is_remainder else sources

    def _sources_of(self, args: Any) -> set[int]:
        return set().union(*(self._sources.get(n, ()) for n in references_in(args, "value")))

    def _check_requirement(self, versions: Sequence[Step]) -> None:
        first = versions[0]
        if not _all_same(
            [(step["args"]["operator"], step.get("specializes")) for step in versions]
        ):
            raise refusal(
                first["line"],
                f"compares a size, and the answer changes {self._when}. Use static.nn.cond on "
                "a tensor that holds the size, such as paddle.shape(x)[0]",
            )
        xs, ys = zip(*(step["seen"] for step in versions), strict=True)
        # A number that grows with one free size varies, even if the samples hide it, as they do
        # for n // 512. With two free sizes it may be constant, as x.size // n is.
        if "specializes" in first and (
            not _all_same(xs) or len(self._sources_of(first["args"])) == 1
        ):
            raise refusal(first["line"], _SPECIALIZED[first["specializes"]].format(self._when))
        if _all_same(xs) != _all_same(ys):
            limit = xs[0] if _all_same(xs) else ys[0]
            self.limits.update([limit] if type(limit) is int else [])

    def _grad_mode(self, modes: list[bool], line: Line) -> dict[str, bool]:
        """A step follows its caller's mode, unless the function sets one."""
        under_no_grad = modes.pop() if self._last_has_no_grad else False
        if not _all_same(modes) or (under_no_grad and not modes[0]):
            raise self._divergence(line, "runs in a gradient mode that changes")
        return {} if modes[0] and not under_no_grad else {"grad": modes[0]}
