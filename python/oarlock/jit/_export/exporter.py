"""Recording the steps that hold blocks: branches, loops, and programs that were loaded."""

from __future__ import annotations

import contextlib
import operator
import types
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from oarlock._C import Tensor
from oarlock.jit._export.builder import Block, BlockBuilder, Value, untraced
from oarlock.jit._export.merge import merge
from oarlock.jit._export.nests import leaves, tensors_in, with_tensors
from oarlock.jit._export.refusal import Refusal
from oarlock.jit._export.tensor_table import dtype_name
from oarlock.jit._export.traced_size import TracedSize
from oarlock.jit._guards.code import Origin, origin_of
from oarlock.nn.layer._registry import MEMBERS
from oarlock.nn.layer.layers import Layer

# A loop need not end on made-up inputs.
_MAX_ITERATIONS = 256
# How the names start under which Python and to_static keep things for themselves.
_CACHES = ("__", "_static_methods")


def _cell_contents(function: Any) -> dict[str, Any]:
    contents = {}
    names = getattr(getattr(function, "__code__", None), "co_freevars", ())
    for name, cell in zip(names, getattr(function, "__closure__", None) or (), strict=False):
        with contextlib.suppress(ValueError):  # It is not yet assigned.
            contents[name] = cell.cell_contents
    return contents


def _named_globals(function: Any) -> dict[str, Any]:
    codes = [code] if (code := getattr(function, "__code__", None)) else []
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    scope = getattr(function, "__globals__", {})
    return {name: scope[name] for code in codes for name in code.co_names if name in scope}


def _items_of(value: Any) -> list[Any]:
    """What a container or a plain object of the program's holds. Layers are scopes themselves."""
    if isinstance(value, (list, tuple, set, deque)):
        return list(value)
    is_own = origin_of(str(type(value).__module__)) is Origin.USER
    if isinstance(value, types.SimpleNamespace) or (is_own and not isinstance(value, Layer)):
        value = getattr(value, "__dict__", None)
    return [*value, *value.values()] if isinstance(value, dict) else []


def _containers_in(scopes: Sequence[Mapping[str, Any]]) -> list[tuple[str, Any, list[Any]]]:
    """Each one that the variables lead to, with a variable's name and its present items."""
    # What a layer notes of its members shows in its attributes too.
    skipped = (*_CACHES, *MEMBERS, "_non_persistable_buffer_names_set")
    pending = [
        pair for scope in scopes for pair in scope.items() if not pair[0].startswith(skipped)
    ]
    found, seen = [], set()
    while pending:
        name, value = pending.pop()
        if id(value) not in seen and not isinstance(value, (int, float, str, Tensor)):
            seen.add(id(value))
            found.append((name, value, items := _items_of(value)))
            pending += [(name, item) for item in items]
    return found


def _renamed(json: Any, references: Mapping[str, Any]) -> Any:
    if isinstance(json, list):
        return [_renamed(item, references) for item in json]
    if not isinstance(json, dict):
        return json
    if isinstance(json.get("tensor"), str):
        return references[json["tensor"]]
    return {key: _renamed(value, references) for key, value in json.items()}


class Exporter(BlockBuilder):
    def cond(self, pred: Tensor, *branches: Callable[[], Any]) -> Any:
        return untraced(self._cond, pred, branches)

    def while_loop(
        self, test: Any, turn: Any, variables: list[Any], written: Sequence[Any]
    ) -> list[Any]:
        with self._without_side_effects(written):
            return untraced(self._while_loop, test, turn, variables)

    def program(
        self, run: Any, graph: Any, tensors: Mapping[str, Tensor], inputs: list[Tensor]
    ) -> list[Tensor]:
        """Calls a loaded program, whose graph becomes one step."""

        def trace() -> list[Tensor]:
            references = {name: self.encode(tensor) for name, tensor in tensors.items()}
            if any("value" in reference for reference in references.values()):
                self.refuse("calls a loaded program after replacing its tensors")
            results = self.execute(run, list(tensors.values()), inputs)
            inner = {**graph, "body": _renamed(graph["body"], references)}
            return self.add("control.graph", {"inputs": self.encode(inputs)}, results, graph=inner)

        return untraced(trace)

    def _cond(self, pred: Tensor, branches: Sequence[Callable[[], Any]]) -> Any:
        args = {"pred": self.encode(pred)}
        with self._without_side_effects(branches):
            blocks, results = zip(*(self.block(branch, []) for branch in branches), strict=True)
        first, second = (self._outline(result) for result in results)
        if first != second:
            self.refuse(f"has branches that return unlike things: {first} and {second}")
        taken = tensors_in(results[0 if self.concrete(pred) else 1])
        return with_tensors(results[0], self.add("control.cond", args, taken, blocks=blocks))

    def _while_loop(self, test: Any, turn: Any, variables: list[Any]) -> list[Any]:
        """Records every turn, to see that they are all the same. The first two always run."""
        self.fix_ranks(variables)
        args = {"loop_vars": self.encode(tensors_in(variables))}
        variables = with_tensors(variables, self.concrete(tensors_in(variables)))
        first_number, failed_line = self.next_number, self.failed_line
        iterations: list[tuple[Block, Block]] = []
        final = None
        while len(iterations) < (_MAX_ITERATIONS if final is None else 2):
            self.next_number = first_number
            try:
                condition, pred = self.block(test, variables)
                if not isinstance(pred, Tensor):
                    self.refuse("has a loop whose condition is no tensor")
                if final is None and not pred:
                    final = variables
                body, results = self.block(turn, variables)
            except Exception as error:
                if not iterations or self.refusal or isinstance(error, Refusal):
                    raise
                self.failed_line = failed_line  # The inputs are made up, and so may this turn be.
                break
            before, after = self._outline(variables), self._outline(results)
            if before != after:
                self.refuse(
                    f"has a loop that turns {before} into {after}. What changes must be a tensor, "
                    "and keep its dtype and rank"
                )
            iterations.append((condition, body))
            variables, last_number = results, self.next_number
        self.next_number = last_number
        for blocks in zip(*iterations, strict=True):
            self._check_same(blocks)
        last = tensors_in(final or variables)
        return with_tensors(
            variables, self.add("control.while_loop", args, last, blocks=iterations[0])
        )

    def _check_same(self, iterations: Sequence[Block]) -> None:
        try:
            merge(iterations, when="from one turn of a loop to the next")
        except Refusal as error:
            self.refusal = self.refusal or error
            raise

    def _outline(self, nest: Any) -> Any:
        """All that later Python code can know of a nest."""
        if isinstance(nest, dict):
            return {key: self._outline(value) for key, value in nest.items()}
        if isinstance(nest, (list, tuple)):
            return [self._outline(item) for item in nest]
        if isinstance(nest, TracedSize):
            self.refuse("passes a size through a branch or loop. Make it a tensor, with full")
        if isinstance(nest, Tensor):
            return f"{nest.ndim}-d {dtype_name(nest.dtype)}"
        return nest if nest is None else repr(nest)

    @contextlib.contextmanager
    def _without_side_effects(self, functions: Sequence[Any]) -> Iterator[None]:
        """Saving runs code that the program may skip or repeat, so that must change nothing."""

        layers = self.table.sandbox.scopes()

        def scopes() -> list[Mapping[str, Any]]:
            modules = [getattr(function, "__globals__", {}) for function in functions]
            return [*map(_cell_contents, functions), *modules, *layers]

        before = [dict(scope) for scope in scopes()]
        named = [*map(_cell_contents, functions), *map(_named_globals, functions), *layers]
        containers = _containers_in(named)
        yield
        for old, new in zip(before, scopes(), strict=True):
            for name, value in new.items():
                is_same = name in old and old[name] is value
                if not (is_same or name.startswith(_CACHES) or self._is_out_of_reach(value)):
                    self.refuse(f"assigns '{name}' inside a branch or loop. Return it instead")
        for name, container, items in containers:
            now = _items_of(container)
            is_same = len(now) == len(items) and all(map(operator.is_, now, items))
            if not is_same:
                self.refuse(f"changes '{name}' inside a branch or loop. Return the value instead")

    def _is_out_of_reach(self, nest: Any) -> bool:
        """Whether it was all made in closed blocks, so that a use of it will be refused anyway."""

        def origin_of_leaf(leaf: Any) -> Value | None:
            if isinstance(leaf, TracedSize):
                return leaf.origin
            return self.values.find(leaf) if isinstance(leaf, Tensor) else None

        values = [origin_of_leaf(leaf) for leaf in leaves(nest)]
        return bool(values) and all(o is not None and not self.is_visible(o) for o in values)
