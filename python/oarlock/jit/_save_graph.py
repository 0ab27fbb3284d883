"""Calling a function on made-up inputs of several sizes, to get the graph that serves all."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._conversion import as_tensor
from oarlock.autograd import set_grad_enabled
from oarlock.jit._save_control import FlowRecorder
from oarlock.jit._save_merge import Merged, merge, without_unused_sizes
from oarlock.jit._save_nests import tensors_in
from oarlock.jit._save_recorder import Block, Origins
from oarlock.jit._save_refusal import Line, Refusal, refusal
from oarlock.jit._save_sizes import TracedSize
from oarlock.jit._save_state import TensorTable, dtype_name
from oarlock.static._input_spec import FREE, InputSpec

Shapes: TypeAlias = tuple[tuple[int, ...], ...]

# Sizes for a free first axis, and for other free axes. The function may reject any of them; the
# later ones are for those that need large or round sizes.
_USUAL_SIZES = [(2, 2), (3, 3), (5, 5), (1, 1)]
_FURTHER_SIZES = [(4, 4), (2, 8), (6, 6), (8, 8), (3, 16), (12, 12), (16, 16), (5, 32), (32, 32)]
_FURTHER_SIZES += [(1, 64), (2, 128), (1, 224), (3, 256)]
_ENOUGH_SIZES = 3
_FAR_SIZES = (37, 301)
_LARGEST_PROBE = 1025
_MOST_PROBE_ELEMENTS = 2**26


class Input(NamedTuple):
    name: str
    spec: InputSpec
    example: Tensor | None


class _Call(NamedTuple):
    block: Block
    structure: Any
    shapes: Shapes
    element_count: int


class GraphMaker:
    def __init__(
        self, function: Callable[..., Any], line: Line, inputs: Sequence[Input], table: TensorTable
    ) -> None:
        """``function`` takes the inputs' tensors, and was defined at ``line``."""
        self.origins = Origins()
        self._function = function
        self._line = line
        self._inputs = inputs
        self._table = table
        self._random = np.random.default_rng(0)

    def graph(self) -> dict[str, Any]:
        calls = self._first_calls()
        calls.append(self._call(calls[0].shapes))
        for shapes in self._probes(self._merge(calls), calls):
            calls += self._if_accepted(shapes)
        merged = self._merge(calls)
        if last := self._if_accepted(calls[0].shapes, grad_enabled=False):
            merged = self._merge(calls + last, among="under no_grad", last_has_no_grad=True)
        return {
            "inputs": [
                {"name": name, "shape": list(spec.shape), "dtype": dtype_name(spec.dtype)}
                for name, spec, _ in self._inputs
            ],
            "default_dtype": _C.get_default_dtype(),
            "body": without_unused_sizes(merged.block),
            "structure": calls[0].structure,
        }

    def _merge(self, calls: list[_Call], **options: Any) -> Merged:
        merged = merge([call.block for call in calls], **options)
        if len({repr(call.structure) for call in calls}) > 1:
            raise refusal(self._line, "returns plain values that change from one call to the next")
        return merged

    def _first_calls(self) -> list[_Call]:
        calls: list[_Call] = []
        tried: set[Shapes] = set()
        first_error = None
        for turn, (first, other) in enumerate(_USUAL_SIZES + _FURTHER_SIZES):
            if turn >= len(_USUAL_SIZES) and len(calls) >= _ENOUGH_SIZES:
                break
            shapes = tuple(
                tuple(n if n != FREE else other if axis else first for axis, n in enumerate(shape))
                for shape in (item.spec.shape for item in self._inputs)
            )
            if shapes not in tried:
                tried.add(shapes)
                try:
                    calls.append(self._call(shapes))
                except Refusal:
                    raise
                except Exception as error:
                    first_error = first_error or error
        if first_error is not None and not calls:
            raise first_error
        return calls

    def _probes(self, merged: Merged, calls: list[_Call]) -> Iterator[Shapes]:
        """Shapes at which the function may yet do otherwise, as far as they are cheap to try."""
        sizes = {size for limit in merged.limits for size in (limit, limit + 1)}
        sizes.update(_FAR_SIZES if merged.has_fits else ())
        free = [
            (i, axis)
            for i, item in enumerate(self._inputs)
            for axis, size in enumerate(item.spec.shape)
            if size == FREE
        ]
        # Free sizes may have to be equal, so they also change together.
        groups = (
            [[one] for one in free] + [[p for p in free if p[1] == a] for _, a in free] + [free]
        )
        base, seen = calls[0], {call.shapes for call in calls}
        for size, group in itertools.product(sorted(sizes), groups):
            shapes = tuple(
                tuple(size if (i, axis) in group else n for axis, n in enumerate(shape))
                for i, shape in enumerate(base.shapes)
            )
            pairs = zip(shapes, base.shapes, strict=True)
            growth = max((math.prod(a) / (math.prod(b) or 1) for a, b in pairs), default=1)
            is_cheap = size <= _LARGEST_PROBE and growth * base.element_count < _MOST_PROBE_ELEMENTS
            if size > 0 and is_cheap and shapes not in seen:
                seen.add(shapes)
                yield shapes

    def _if_accepted(self, shapes: Shapes, grad_enabled: bool = True) -> list[_Call]:
        try:
            return [self._call(shapes, grad_enabled)]
        except Refusal:
            raise
        except Exception:
            return []

    def _call(self, shapes: Shapes, grad_enabled: bool = True) -> _Call:
        """Integer inputs are zeros, which suit an index; or else ones, which suit a divisor."""
        made_up = [item.spec.dtype for item in self._inputs if item.example is None]
        try:
            return self._record(shapes, grad_enabled, integer=0)
        except Exception as error:
            if not isinstance(error, Refusal) and any("INT" in dtype.name for dtype in made_up):
                with contextlib.suppress(ArithmeticError, IndexError, ValueError):
                    return self._record(shapes, grad_enabled, integer=1)
            raise

    def _record(self, shapes: Shapes, grad_enabled: bool, integer: int) -> _Call:
        recorder = FlowRecorder(self._table, self.origins)
        with set_grad_enabled(True):
            tensors = [
                self._sample(*pair, integer) for pair in zip(self._inputs, shapes, strict=True)
            ]
            try:
                _C.set_grad_enabled(grad_enabled)
                block, result = recorder.block(self._function, tensors)
            except Exception:
                if recorder.refusal is None:
                    raise
        if recorder.refusal is not None:
            raise recorder.refusal
        if recorder.failed_line is not None:
            raise refusal(recorder.failed_line, "fails, and a program cannot catch the error")
        recorder.note_writes()
        places = {id(tensor): i for i, tensor in enumerate(tensors_in(result))}
        return _Call(block, self._structure(result, places), shapes, recorder.element_count)

    def _sample(self, item: Input, shape: tuple[int, ...], integer: int) -> Tensor:
        kind = dtype_name(item.spec.dtype)
        if item.example is not None:
            tensor = item.example.detach()
        elif "int" in kind:
            tensor = as_tensor(np.full(shape, integer), kind)
        else:
            values = np.asarray(self._random.uniform(-1, 1, shape))
            tensor = as_tensor(values > 0 if kind == "bool" else values, kind)
        tensor.stop_gradient = item.spec.stop_gradient or kind == "bool" or "int" in kind
        return tensor.clone()  # No leaf, so that the function may write to it.

    def _structure(self, value: Any, places: dict[int, int]) -> Any:
        if isinstance(value, Tensor):
            return places[id(value)]
        if isinstance(value, (list, tuple)):
            items = [self._structure(item, places) for item in value]
            return {"list" if isinstance(value, list) else "tuple": items}
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self._structure(item, places) for key, item in value.items()}}
        is_finite = type(value) is float and math.isfinite(value)
        if value is None or is_finite or type(value) in (bool, int, str):
            return {"literal": value}
        what = "size" if isinstance(value, TracedSize) else type(value).__name__
        raise refusal(
            self._line,
            f"returns a {what}. A program returns tensors, in lists, tuples and dicts with string "
            "keys",
        )
