"""Traces a function several times on made-up inputs, to get one graph that serves all shapes."""

from __future__ import annotations

import contextlib
import copy
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import leaves, map_sorted, tensors_in
from oarlock.autograd import set_grad_enabled
from oarlock.jit._export.builder import ValueTable
from oarlock.jit._export.exporter import Exporter
from oarlock.jit._export.merge import Merged, merge
from oarlock.jit._export.refusal import Line, Refusal, refusal
from oarlock.jit._export.sample_shapes import FreeAxes, Shapes
from oarlock.jit._export.steps import Block, without_unused_sizes
from oarlock.jit._export.tensor_table import TensorTable, dtype_name
from oarlock.jit._export.traced_size import is_traced
from oarlock.jit._guards.code import Coverage, Origin, lines_naming, names_in
from oarlock.static import InputSpec
from oarlock.tensor._conversion import as_tensor

_WITH_ORIGINALS = (
    "because saving copies a layer's lists, dicts and dataclasses. Reach them only through the "
    "layer, and compare them with =="
)
_ENOUGH_CALLS = 3
# Bounds on the elements that calls compute, and on the search for sizes that suit the weights.
_MAX_PROBE_ELEMENTS = 2**26
_MAX_SEARCH_ELEMENTS = 2**30
_MAX_SEARCH_CALLS = 1000


class Input(NamedTuple):
    name: str
    spec: InputSpec
    example: Tensor | None = None
    sizes: tuple[int, ...] | None = None  # The only shape to trace it at.


class _Failures:
    """The errors of the calls that got furthest, and the shapes that each suggests trying."""

    def __init__(self, free: FreeAxes) -> None:
        self._free = free
        self._progress = -1
        self._suggestions: dict[str, Iterator[Shapes]] = {}  # By the message without its numbers.
        self.first: Exception

    def add(self, shapes: Shapes, error: Exception, progress: int) -> None:
        if progress > self._progress:
            self._progress, self._suggestions, self.first = progress, {}, error
        may_be_size = isinstance(error, (ValueError, AssertionError, IndexError, RuntimeError))
        if progress == self._progress and may_be_size:
            suggested = self._free.after_error(shapes, str(error))
            self._suggestions.setdefault(re.sub(r"\d+", "", str(error)), suggested)

    def suggest(self) -> Shapes | None:
        """The next shapes to try, from the newest error that still suggests any."""
        found = (next(shapes, None) for shapes in reversed(self._suggestions.values()))
        return next(filter(None, found), None)


class _Call(NamedTuple):
    block: Block
    structure: Any
    shapes: Shapes
    element_count: int
    result: Any  # None without ``keeps_result``.


def _as_array(leaf: Any) -> np.ndarray[Any, Any]:
    return leaf.numpy() if isinstance(leaf, Tensor) else np.asarray(leaf)


def _is_close(a: np.ndarray[Any, Any], b: np.ndarray[Any, Any]) -> bool:
    if a.dtype.kind in "fc" and a.shape == b.shape:
        return np.allclose(a, b, equal_nan=True)
    return np.array_equal(a, b)


class GraphMaker:
    def __init__(
        self,
        function: Callable[..., Any],
        line: Line,
        inputs: Sequence[Input],
        table: TensorTable,
        values: ValueTable,
    ) -> None:
        """``function`` takes the inputs' tensors, and was defined at ``line``."""
        self._function = function
        self._line = line
        self._inputs = inputs
        self._table = table
        self._values = values
        self._free = FreeAxes([item.spec for item in inputs])
        self._random = np.random.default_rng(0)
        self._given = [item.sizes for item in inputs if item.sizes is not None]
        # The shapes that the function is known to accept.
        self._accepted: list[Shapes] = [tuple(self._given)] if self._given else []
        self._tried: set[Shapes] = set()
        self._failures = _Failures(self._free)
        self._progress = 0  # How many values the latest call had made when it failed.
        self._spent = 0
        self.examples: list[Tensor] | None = None  # The first inputs that the function accepted.

    def graph(self) -> dict[str, Any]:
        """Traces the function in its layers' present mode. Call it once for each mode."""
        self._tried, self._failures = set(), _Failures(self._free)
        calls = self._calls(self._accepted) if self._accepted else self._first_calls()
        if not calls:
            raise self._failures.first
        self._accepted = [call.shapes for call in calls]
        again, log = _C.call_and_log(lambda: self._call(calls[0].shapes))
        calls.append(again)
        limits = self._merge(calls).limits
        calls += self._calls(() if self._given else self._probes(calls[0], limits))
        for _ in self._table.sandbox.draws.extremes():
            calls += self._if_accepted(again.shapes)
        merged = self._merge(calls)
        codes = [code for code, _, callee in Coverage(log).of(Origin.USER) if callee is None]
        self._check_copies(again, codes)
        self._check_types_of_sizes(again.shapes, codes)
        if last := self._if_accepted(calls[0].shapes, grad_enabled=False):
            merged = self._merge(calls + last, when="under no_grad", last_has_no_grad=True)
        self._failures = _Failures(self._free)  # A traceback holds its call's tensors.
        return {
            "inputs": [
                {"name": name, "shape": list(spec.shape), "dtype": dtype_name(spec.dtype)}
                for name, spec, *_ in self._inputs
            ],
            "default_dtype": _C.get_default_dtype(),
            "body": without_unused_sizes(merged.block),
            "structure": calls[0].structure,
        }

    def _check_copies(self, call: _Call, codes: list[CodeType]) -> None:
        """Refuses a function whose steps depend on whether a layer's containers are copies."""
        sandbox = self._table.sandbox
        if sandbox.has_outdated_copies() or any(names_in(code).compares_identity for code in codes):
            with sandbox.sharing_unchanged():
                self._merge([call, self._call(call.shapes)], when=_WITH_ORIGINALS)

    def _check_types_of_sizes(self, shapes: Shapes, codes: list[CodeType]) -> None:
        """``type(n)`` cannot be traced, so this compares results on traced and plain sizes."""
        lines = [Line(code.co_filename, n) for code in codes for n in lines_naming(code, "type")]
        if not lines:
            return
        samples, results = self._random, []
        for traces_sizes in (True, False):
            self._random = copy.deepcopy(samples)
            call = self._call(shapes, traces_sizes=traces_sizes, keeps_result=True)
            results.append([_as_array(leaf) for leaf in leaves(call.result)])
        if len(results[0]) != len(results[1]) or not all(map(_is_close, *results)):
            others = ", ".join(map(str, dict.fromkeys(x for x in lines if x != lines[0])))
            raise refusal(
                lines[0],
                (f"(or {others}) " if others else "")
                + "asks for the type of a size, which is no plain int while saving. Use isinstance",
            )

    def _merge(self, calls: list[_Call], **options: Any) -> Merged:
        merged = merge([call.block for call in calls], **options)
        if len({repr(call.structure) for call in calls}) > 1:
            raise refusal(self._line, "returns plain values that change from one call to the next")
        return merged

    def _first_calls(self) -> list[_Call]:
        calls = self._calls(self._free.usual())
        calls += self._calls(self._free.further(), most=_ENOUGH_CALLS - len(calls))
        calls = calls or self._search()
        for i, axis in self._free.axes if calls else ():
            if len({call.shapes[i][axis] for call in calls}) == 1:
                calls += self._calls(self._free.varied(calls[0].shapes, (i, axis)), most=1)
        return calls

    def _search(self) -> list[_Call]:
        """Looks for free sizes that suit the weights."""
        self._spent = 0
        while self._spent < _MAX_SEARCH_ELEMENTS and len(self._tried) < _MAX_SEARCH_CALLS:
            if (shapes := self._failures.suggest()) is None:
                break
            if calls := self._calls([shapes]):
                return calls
        return []

    def _probes(self, base: _Call, limits: set[int]) -> Iterable[Shapes]:
        """Shapes on both sides of each number that a size is compared with, where that is cheap."""
        sizes = sorted({size for limit in limits for size in (limit, limit + 1)})
        for shapes in self._free.with_sizes(base.shapes, sizes):
            pairs = zip(shapes, base.shapes, strict=True)
            growth = max(math.prod(a) / (math.prod(b) or 1) for a, b in pairs)
            if growth * base.element_count < _MAX_PROBE_ELEMENTS:
                yield shapes

    def _calls(self, candidates: Iterable[Shapes], most: float = math.inf) -> list[_Call]:
        """Calls at those of the shapes that are new, and that the function accepts."""
        calls: list[_Call] = []
        for shapes in candidates:
            if len(calls) >= most:
                break
            if shapes not in self._tried:
                self._tried.add(shapes)
                calls += self._if_accepted(shapes)
        return calls

    def _if_accepted(self, shapes: Shapes, grad_enabled: bool = True) -> list[_Call]:
        self._progress = 0
        try:
            return [self._call(shapes, grad_enabled=grad_enabled)]
        except Refusal:
            raise
        except Exception as error:
            self._failures.add(shapes, error, self._progress)
            return []

    def _call(self, shapes: Shapes, **options: bool) -> _Call:
        """Integer inputs are zeros, which suit an index, and floats have either sign.

        If that fails, they are ones, which suit a divisor, and floats that suit a probability.
        """
        made_up = [item.spec.dtype for item in self._inputs if item.example is None]
        try:
            return self._trace(shapes, integer=0, **options)
        except Exception as error:
            may_help = isinstance(error, ValueError) or any("INT" in x.name for x in made_up)
            if made_up and may_help and not isinstance(error, Refusal):
                with contextlib.suppress(ArithmeticError, IndexError, ValueError):
                    return self._trace(shapes, integer=1, **options)
            raise

    def _trace(
        self,
        shapes: Shapes,
        integer: int,
        grad_enabled: bool = True,
        traces_sizes: bool = True,
        keeps_result: bool = False,
    ) -> _Call:
        exporter = Exporter(self._table, self._values, traces_sizes)
        with set_grad_enabled(True):
            tensors = [
                self._sample(*pair, integer) for pair in zip(self._inputs, shapes, strict=True)
            ]
            examples = self.examples or [tensor.detach().clone() for tensor in tensors]
            try:
                _C.set_grad_enabled(grad_enabled)
                block, result = exporter.block(self._run, tensors)
            except Exception:
                self._progress = max(self._progress, exporter.next_number)
                self._spent += exporter.element_count
                if exporter.refusal is None:
                    raise
        if exporter.refusal is not None:
            raise exporter.refusal
        if exporter.failed_line is not None:
            raise refusal(exporter.failed_line, "fails, and a program cannot catch the error")
        exporter.note_writes()
        self.examples = examples
        places = {id(tensor): i for i, tensor in enumerate(tensors_in(result))}
        structure, kept = self._structure(result, places), result if keeps_result else None
        return _Call(block, structure, shapes, exporter.element_count, kept)

    def _run(self, *tensors: Tensor) -> Any:
        """As in Paddle, a size among the results becomes a 0-d tensor."""

        def as_result(leaf: Any) -> Any:
            dtype = "int64" if isinstance(leaf, int) else "float64"
            return _C.full([], leaf, dtype) if is_traced(leaf) else leaf

        result = self._function(*tensors)
        has_sizes = any(map(is_traced, leaves(result)))
        return map_sorted(as_result, result) if has_sizes else result

    def _sample(self, item: Input, shape: tuple[int, ...], integer: int) -> Tensor:
        kind = dtype_name(item.spec.dtype)
        if item.example is not None:
            tensor = item.example.detach()
        elif "int" in kind:
            tensor = as_tensor(np.full(shape, integer), kind)
        else:
            values = np.asarray(
                self._random.uniform(0 if integer and kind != "bool" else -1, 1, shape)
            )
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
        raise refusal(
            self._line,
            f"returns a {type(value).__name__}. A program returns tensors, in lists, tuples and "
            "dicts with string keys",
        )
