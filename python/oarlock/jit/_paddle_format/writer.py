"""Goes through a program's steps with example inputs, which give each value its dtype and rank."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock import _C
from oarlock.jit._export.exporter import MAX_ITERATIONS
from oarlock.jit._export.steps import Block, Step, references_in
from oarlock.jit._paddle_format import rules  # noqa: F401
from oarlock.jit._paddle_format.emitter import (
    Emitter,
    Unsupported,
    attributes,
    concrete,
    fixed,
    listed,
    values_in,
)
from oarlock.jit._paddle_format.pir import FREE, Value
from oarlock.jit._paddle_format.subscripts import get_item, set_item

_OPERATORS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "pow"},
    **{"floordiv": "floor_divide", "mod": "remainder"},
}
# Python's operator on numbers, and the function that does the same on tensors.
_ARITHMETIC = {
    "+": (operator.add, "add"),
    "-": (operator.sub, "subtract"),
    "*": (operator.mul, "multiply"),
    "/": (operator.truediv, "divide"),
    "//": (operator.floordiv, "floor_divide"),
    "%": (operator.mod, "remainder"),
    "**": (operator.pow, "pow"),
    "==": (operator.eq, "equal"),
    "!=": (operator.ne, "not_equal"),
    "<": (operator.lt, "less_than"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater_than"),
    ">=": (operator.ge, "greater_equal"),
    "floor": (lambda x, _: math.floor(x), "floor"),
    "round": (lambda x, _: round(x), "round"),
}
_STALE = object()


def _may_keep_other_axes(x: Value, axes: Any) -> bool:
    return x.rank > 0 and FREE in ([x.sizes[axis] for axis in listed(fixed(axes))] or x.sizes)


def _share_storage(a: Value, b: Value) -> bool:
    """Their elements may overlap for other inputs, even if not for the examples."""
    return _C.storage_address(a.sample) == _C.storage_address(b.sample) != 0


class Writer:
    """Paddle's ops do not write in place, so a write makes a new value for its target."""

    def __init__(self, emitter: Emitter, stored: Mapping[str, Value]) -> None:
        self._emitter = emitter
        self._stored = dict(stored)
        self._values: dict[int, Any] = {}
        self._own: set[int] = set()  # The ids that the present block made.
        self._passed_on: list[Value] = []  # Whether these share memory depends on the inputs.
        self._free_ranks: set[Value] = set()
        self._attached: dict[Value, Value] = {}  # Values as they were before stop_gradient.
        self._depth = 0

    def block(self, block: Block, parameters: Sequence[Any]) -> list[Value]:
        outer, self._own = self._own, set(block["parameters"])
        self._depth += 1
        self._values.update(zip(block["parameters"], parameters, strict=True))
        steps = [*block["steps"], block["outputs"]]
        last_uses = {id: i for i, step in enumerate(steps) for id in references_in(step, "value")}
        for i, step in enumerate(block["steps"]):
            self._step(step)
            # Samples may be large.
            for id in {*references_in(step, "value")} & self._own:
                if last_uses[id] == i:
                    self._values.pop(id, None)
        self._own = outer
        self._depth -= 1
        return self._decode(block["outputs"])

    def _decode(self, argument: Any) -> Any:
        if isinstance(argument, list):
            return [self._decode(item) for item in argument]
        if not isinstance(argument, dict):
            return argument
        ((kind, content),) = argument.items()
        if kind == "value":
            if self._values[content] is _STALE:
                raise Unsupported("a write to a tensor that is read later through another view")
            return self._values[content]
        if kind == "tensor":
            return self._stored[content]
        if kind == "slice":
            return slice(*self._decode(content))
        return float(content) if kind == "float" else complex(*self._decode(content))

    def _step(self, step: Step) -> None:
        stored_name = step["call"]
        name = stored_name.partition("@")[0]
        args = {key: self._decode(value) for key, value in step["args"].items()}
        try:
            if _C.stored_name(name) != stored_name:
                raise Unsupported("as an earlier release stored it")
            for x in self._free_ranks.intersection(values_in(list(args.values()))):
                self._require_rank(x)
            results = self._results(name, args, step)
            if step.get("grad") is False:
                results = [self._detached(value) for value in results]
            if name == "squeeze" and _may_keep_other_axes(args["x"], args.get("axis")):
                self._free_ranks.add(results[0])
        except Unsupported as error:
            if step.get("blocks") or "graph" in step:
                raise
            raise Unsupported(f"{name} {error}".strip()) from None
        for id, value in zip(step["results"], results, strict=False):
            if id is not None:
                self._values[id] = value
                self._own.add(id)

    def _results(self, name: str, args: dict[str, Any], step: Step) -> list[Any]:
        e = self._emitter
        family, _, member = name.partition(".")
        if family == "control":
            return getattr(self, f"_{member}")(step, *args.values())
        if name == "size.read":
            x, axis = args["x"], args.get("axis")
            return [e.as_number(e.call("numel", x)) if axis is None else e.size(x, axis)]
        if family == "size":
            result = self._calculate(args["operator"], args["x"], args["y"])
            return [result] if member == "calculate" else self._require(result)
        if name == "autograd.set_stop_gradient":
            return self._stop_gradient(step["args"]["x"], args["value"])
        if name == "operator.getitem":
            return [get_item(e, args["x"], args["index"])]
        if name == "operator.setitem":
            return self._write(step["args"]["x"], set_item(e, **args))
        if name.endswith("_"):
            target = step["args"]["self" if "self" in args else "x"]
            if name == "copy_":
                return self._write(target, set_item(e, args["self"], [], args["other"]))
            return self._write(target, e.call(name[:-1], **args))
        if args.get("inplace"):
            raise Unsupported("with inplace=True")
        result = e.call(_OPERATORS[member] if family == "operator" else name, **args)
        if "out" in step:
            return self._write(step["out"], result)
        return result if isinstance(result, list) else [result]

    def _detached(self, x: Any) -> Any:
        may_have_gradient = isinstance(x, Value) and not x.is_number and not x.is_constant
        return self._emitter.call("detach", x) if may_have_gradient and "float" in x.dtype else x

    def _stop_gradient(self, reference: dict[str, Any], stops: bool) -> list[Any]:
        """Paddle's ops have no flag to set, so later steps read a detached value instead."""
        x = self._decode(reference)
        if stops == (x in self._attached):
            return []
        result = self._detached(x) if stops else self._attached[x]
        if result is x:
            return []
        if stops:
            self._attached[result] = x
        if "tensor" in reference and self._depth == 1:
            self._stored[reference["tensor"]] = result
        elif reference.get("value") in self._own:
            self._values[reference["value"]] = result
        else:
            raise Unsupported("on a tensor from outside its branch or loop")
        return []

    def _write(self, reference: dict[str, Any], result: Value) -> list[Any]:
        target = self._decode(reference)

        def is_alias(value: Any) -> bool:
            return isinstance(value, Value) and _share_storage(value, target)

        aliases = {id for id, value in self._values.items() if is_alias(value)}
        is_own = {*aliases, reference.get("value")} <= self._own
        if not is_own or any(map(is_alias, (*self._stored.values(), *self._passed_on))):
            raise Unsupported("on a stored tensor, or on one that a branch or loop shares")
        self._values.update(dict.fromkeys(aliases, _STALE))
        self._values[reference["value"]] = self._emitter.cast(result, target.dtype)
        return []

    def _calculate(self, symbol: str, x: Any, y: Any) -> Any:
        e = self._emitter
        on_numbers, function = _ARITHMETIC[symbol]
        if not isinstance(x, Value) and not isinstance(y, Value):
            return on_numbers(x, y)
        samples = [n.sample.item() if isinstance(n, Value) else n for n in (x, y)]
        is_real = any(isinstance(n, float) for n in (*samples, on_numbers(*samples)))
        x, y = (e.tensor(n, "float64" if is_real else "int64") for n in (x, y))
        x, y = (e.call("reshape", n, []) if n.rank else n for n in (x, y))
        if symbol in ("floor", "round"):
            return e.as_number(e.cast(e.call(function, x) if is_real else x, "int64"))
        return e.as_number(e.call(function, x, y))

    def _require(self, holds: Any) -> list[Any]:
        if isinstance(holds, Value):
            condition = self._emitter.tensor(holds, "bool")
            self._emitter.op(
                "assert", [condition, [condition]], attributes(summarize=("i64", 1)), []
            )
        return []

    def _require_rank(self, x: Value) -> None:
        """Rules count axes by the sample's rank."""
        e = self._emitter
        shape = e.op("shape64", [x], {}, _C.shape(x.sample).astype("int64"))
        self._require(e.call("equal", e.call("numel", shape), x.rank))

    def _copies(self, values: Sequence[Value]) -> list[Value]:
        """Paddle's control flow hands on the very memory of what it takes and yields."""
        copies = [self._emitter.op("assign", [x], {}, x.sample, x.sizes) for x in values]
        return [Value(x.id, x.sample, x.sizes) for x in copies]

    def _cond(self, step: Step, pred: Value) -> list[Value]:
        program = self._emitter.program
        condition = self._emitter.tensor(pred, "bool")
        regions, branches, before = [], [], set(self._values)
        for block in step["blocks"]:
            with program.region() as region:
                branches.append(self._copies(self.block(block, [])))
                program.add("yield", branches[-1], {}, [])
            regions.append(region)
        outer = [
            x
            for x in (*map(self._values.get, before), *self._stored.values())
            if isinstance(x, Value)
        ]
        results = []
        for a, b in zip(*branches, strict=True):
            if (a.dtype, a.rank) != (b.dtype, b.rank):
                raise Unsupported("branches whose results differ in dtype or rank")
            if any(_share_storage(x, y) for x in (a, b) for y in outer):
                self._passed_on += [a, b]
            sizes = [m if m == n else FREE for m, n in zip(a.sizes, b.sizes, strict=True)]
            results.append(program.value((a if concrete(pred) else b).sample, sizes))
        program.add("if", [condition], {}, results, regions)
        return results

    def _while_loop(self, step: Step, variables: list[Value]) -> list[Value]:
        """The body ends with the test for the next turn. Its samples are the first turn's."""
        e, program = self._emitter, self._emitter.program
        test, body = step["blocks"]
        start = self._copies([e.tensor(self.block(test, variables)[0], "bool"), *variables])
        parameters = [program.parameter(x.sample) for x in variables]
        with program.region(parameters) as region:
            after = self.block(body, parameters)
            if [(x.dtype, x.rank) for x in after] != [(x.dtype, x.rank) for x in variables]:
                raise Unsupported("a loop whose variables change their dtype or rank")
            program.add(
                "yield",
                self._copies([e.tensor(self.block(test, after)[0], "bool"), *after]),
                {},
                [],
            )
        results = [program.value(x) for x in self._final_samples(step, variables)]
        self._passed_on += [*variables, *results]
        program.add("while", start, {}, results, [region])
        return results

    def _final_samples(self, step: Step, variables: list[Value]) -> list[_C.Tensor]:
        """Later steps may need the shapes that the whole loop gives."""
        test, body = step["blocks"]
        # Its ops are dropped. Made-up inputs may lead to a turn that fails.
        with self._emitter.program.region(), contextlib.suppress(IndexError, ValueError):
            for _ in range(MAX_ITERATIONS):
                if not concrete(self.block(test, variables)[0]):
                    break
                variables = self.block(body, variables)
        return [x.sample for x in variables]

    def _graph(self, step: Step, inputs: list[Value]) -> list[Value]:
        inner = Writer(self._emitter, self._stored)
        inner._depth, inner._attached = self._depth, self._attached
        inner._passed_on += inputs  # The caller keeps them, so no write may reach them.
        return inner.block(step["graph"]["body"], inputs)
