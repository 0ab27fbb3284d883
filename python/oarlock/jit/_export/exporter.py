"""Turns what one call of a function does with tensors into steps.

While a thread has an exporter, the bindings send it every use of a tensor (see
python/bindings/program/exporter.h). It runs the op, appends a step, and returns the result.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import leaves, map_sorted, map_to_plain, tensors_in, with_tensors
from oarlock._typing import Size
from oarlock.jit._export.builder import (
    OPERATOR_FUNCTIONS,
    READS_VALUE,
    BlockBuilder,
    Value,
    untraced,
)
from oarlock.jit._export.merge import merge
from oarlock.jit._export.refusal import Refusal, library_calls
from oarlock.jit._export.side_effects import Snapshot
from oarlock.jit._export.steps import Block, with_references
from oarlock.jit._export.tensor_table import dtype_name
from oarlock.jit._export.traced_size import TracedSize, is_traced, plain
from oarlock.tensor._conversion import array_if_pandas, as_tensor

# A loop need not end on made-up inputs.
MAX_ITERATIONS = 256

# Why a native method cannot be saved, by its name.
_ACTIONS_BY_METHOD = {
    **dict.fromkeys(
        ["numpy", "tolist", "__array__", "__dlpack__", "__repr__", "__format__"],
        READS_VALUE,
    ),
    **dict.fromkeys(["register_hook", "_register_backward_hook"], "uses a hook"),
    "apply": "uses a PyLayer",
}


class Exporter(BlockBuilder):
    # Called by the bindings, with tracing off.

    def refuse_native_use(
        self, action: str = "calls a function that a program cannot hold"
    ) -> NoReturn:
        actions = (
            _ACTIONS_BY_METHOD[name] for name in library_calls() if name in _ACTIONS_BY_METHOD
        )
        self.refuse(next(actions, action))

    def function(
        self, name: str, in_place: bool, given: dict[str, Any], types: dict[str, str]
    ) -> Any:
        for key, kind in types.items():
            given[key] = self._operand(given[key]) if kind == "TensorLike" else given[key]
        result = self.execute(getattr(_C, name + "_" * in_place), **given)
        for key, kind in types.items():
            if kind == "DTypeLike" and given[key] is not None:
                given[key] = dtype_name(given[key])
        args = self._encoded(**{key: given[key] for key in types})
        first = next(iter(given.values()))
        target = first if in_place else given.get("out")
        if isinstance(target, (list, tuple)):
            # A step has one `out`, so the call runs again without, and its results are copied.
            fresh = self.function(name, False, {**given, "out": None}, types)
            for tensor, value in zip(target, fresh, strict=True):
                self.traced(_C.copy_, tensor, value)
            result = with_tensors(result, target)
        elif target is not None:
            self.add(name, args, [None], out=self.encode(target))
            result = target
        elif name.endswith("_"):
            self.add(name, args, [None])
            result = first
        elif isinstance(result, Tensor):
            (result,) = self.add(name, args, [result])
        else:
            handles = iter(self.add(name, args, result or []))
            result = result and map_sorted(lambda _: next(handles), result)
        if given.get("requires_grad"):
            self.set_attribute(result, "stop_gradient", False)
        return result

    def operator(self, name: str, *given: Any) -> Any:
        operands = [self._operand(value) for value in given]
        if not all(
            isinstance(x, (Tensor, int, float, complex, np.number, np.bool_)) for x in operands
        ):
            return NotImplemented
        result = self.execute(getattr(operator, name), *[_unboxed(x) for x in operands])
        args = self._encoded(**dict(zip("xy", operands, strict=False)))
        return self.add(OPERATOR_FUNCTIONS.get(name, f"operator.{name}"), args, [result])[0]

    def get_item(self, x: Tensor, key: Any) -> Tensor:
        index = self._index(key)
        result = self.execute(operator.getitem, x, tuple(index))
        return self.add("operator.getitem", self._encoded(x=x, index=index), [result])[0]

    def set_item(self, x: Tensor, key: Any, value: Any) -> None:
        index, value = self._index(key), self._operand(value)
        if not isinstance(value, (Tensor, int, float, complex, np.generic)):
            value = self.traced(as_tensor, value, x.dtype)
        self.execute(operator.setitem, x, tuple(index), value)
        self.add("operator.setitem", self._encoded(x=x, index=index, value=value))

    def constant(self, tensor: Tensor) -> Tensor:
        # A copy for each run, since the function may write to it.
        stored = {"tensor": self.table.literal(tensor).names[0]}
        return self.add("clone", {"x": stored}, [tensor])[0]

    def new_tensor(self, cls: type, args: tuple[Any, ...]) -> Tensor:
        if cls is not Tensor:
            self.refuse(f"makes a {cls.__name__}. Make it beforehand, or call the model once first")
        if len(args) == 1 and isinstance(args[0], Tensor):
            return self.traced(args[0].detach)
        made = self.execute(Tensor, *args)
        if not args:
            return self.constant(made)
        if isinstance(args[0], int):
            return self.traced(_C.zeros, args, made.dtype)
        return self.traced(lambda: as_tensor(args[0]).astype(made.dtype))

    def get_attribute(self, x: Tensor, name: str) -> Any:
        if name in ("shape", "ndim"):
            self.fix_ranks(x)
        if name == "ndim":
            return x.ndim
        if name == "shape":
            return Size(self._size(x, axis, size) for axis, size in enumerate(x.shape))
        if name == "_count":
            return self._size(x, None, int(x.size))
        if name in ("stop_gradient", "is_leaf") and self.values.find(x) is None:
            return getattr(self.table.sandbox.private(x), name)
        # If the answer follows the grad mode, the traces with and without gradients show both.
        if name == "stop_gradient" and x.stop_gradient != _C.is_grad_enabled():
            return x.stop_gradient
        self.refuse_native_use(f"reads a tensor's {name}, which can differ from call to call")

    def set_attribute(self, x: Tensor, name: str, value: Any) -> None:
        if name != "stop_gradient":
            self.refuse(f"sets a tensor's {name}")
        self.execute(setattr, x, name, value)
        self.add("autograd.set_stop_gradient", self._encoded(x=x, value=value))

    def length(self, x: Tensor) -> int:
        size = self._size(x, 0, len(x))
        if isinstance(size, TracedSize):
            self.specialize(size)
        return plain(size)

    # Called by the package's Python code, with tracing on.

    def tolist(self, x: Tensor) -> Any:
        return [self.tolist(row) for row in x] if x.ndim else untraced(self.item, x)

    def follows(self, data: Any) -> bool:
        return any(isinstance(leaf, (Tensor, TracedSize)) for leaf in leaves(data))

    def assemble(self, data: Any, convert: Callable[[Any], Tensor]) -> Tensor:
        """``convert(data)`` as steps, for data that has sizes or tensors in it."""
        dtype = untraced(self.execute, convert, data).dtype

        def build(part: Any) -> Tensor:
            if isinstance(part, Tensor):
                return part.detach().astype(dtype).clone()
            if is_traced(part):
                return _C.full([], part, dtype)
            if isinstance(part, (list, tuple)) and part:
                return _C.stack([build(item) for item in part])
            return as_tensor(part, dtype)

        return build(data)

    def grad(self, *given: Any) -> list[Tensor]:
        def trace() -> list[Tensor]:
            names = ["outputs", "inputs", "grad_outputs", "create_graph", "allow_unused"]
            args = self._encoded(**dict(zip([*names, "no_grad_vars"], given, strict=True)))
            return self.add("autograd.grad", args, self.execute(_C.grad, *given, b""))

        return untraced(trace)

    def rebind(self, x: Tensor, view: Tensor) -> None:
        """From here on, ``x`` stands for the value that ``view`` is."""
        source, view_source = self.values.find(x), self.values.find(view)
        if source is None or view_source is None or source.steps is not self._open[-1]:
            self.refuse("changes the shape of a tensor from outside the function, branch or loop")
        untraced(_C.rebind, x, view)
        self.values.add(x, view_source)

    def cond(self, pred: Tensor, *branches: Callable[[], Any]) -> Any:
        return untraced(self._cond, pred, branches)

    def while_loop(
        self, test: Any, step: Any, variables: list[Any], written: Sequence[Any]
    ) -> list[Any]:
        with self._without_side_effects(written):
            return untraced(self._while_loop, test, step, variables)

    def program(
        self, run: Any, graph: Any, tensors: Mapping[str, Tensor], inputs: list[Tensor]
    ) -> list[Tensor]:
        """Calls a loaded program, whose graph becomes one step."""

        def trace() -> list[Tensor]:
            references = {name: self.encode(tensor) for name, tensor in tensors.items()}
            if any("value" in reference for reference in references.values()):
                self.refuse("calls a loaded program after replacing its tensors")
            results = self.execute(run, list(tensors.values()), inputs)
            inner = {**graph, "body": with_references(graph["body"], references)}
            return self.add("control.graph", {"inputs": self.encode(inputs)}, results, graph=inner)

        return untraced(trace)

    # Helpers.

    def _operand(self, value: Any) -> Any:
        value = array_if_pandas(value)
        return self.traced(as_tensor, value) if isinstance(value, np.ndarray) else value

    def _index(self, key: Any) -> list[Any]:
        def entry(item: Any) -> Any:
            item = array_if_pandas(item)
            if isinstance(item, (Sequence, np.ndarray, bool, np.bool_)) and type(item) is not str:
                is_empty = not isinstance(item, (bool, np.bool_, np.ndarray)) and len(item) == 0
                return self.traced(as_tensor, item, "int64" if is_empty else None)
            return item

        return [entry(item) for item in (key if isinstance(key, tuple) else (key,))]

    def _cond(self, pred: Tensor, branches: Sequence[Callable[[], Any]]) -> Any:
        args = {"pred": self.encode(pred)}
        with self._without_side_effects(branches):
            blocks, results = zip(*(self.block(branch, []) for branch in branches), strict=True)
        first, second = (self._outline(result) for result in results)
        if first != second:
            self.refuse(f"has branches that return unlike things: {first} and {second}")
        taken = tensors_in(results[0 if self.concrete(pred) else 1])
        return with_tensors(results[0], self.add("control.cond", args, taken, blocks=blocks))

    def _while_loop(self, test: Any, step: Any, variables: list[Any]) -> list[Any]:
        """Traces every iteration, and at least two, to check that all make the same steps."""
        self.fix_ranks(variables)
        args = {"loop_vars": self.encode(tensors_in(variables))}
        variables = with_tensors(variables, self.concrete(tensors_in(variables)))
        first_number, failed_line = self.next_number, self.failed_line
        iterations: list[tuple[Block, Block]] = []
        final = None
        while len(iterations) < (MAX_ITERATIONS if final is None else 2):
            self.next_number = first_number
            try:
                condition, pred = self.block(test, variables)
                if not isinstance(pred, Tensor):
                    self.refuse("has a loop whose condition is no tensor")
                if final is None and not pred:
                    final = variables
                body, results = self.block(step, variables)
            except Exception as error:
                if not iterations or self.refusal or isinstance(error, Refusal):
                    raise
                self.failed_line = failed_line  # Real inputs may never reach this iteration.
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
        """What Python code can observe of a nest without the exporter noticing."""

        def of_leaf(leaf: Any) -> Any:
            if isinstance(leaf, TracedSize):
                self.refuse("passes a size through a branch or loop. Make it a tensor, with full")
            if isinstance(leaf, Tensor):
                return f"{leaf.ndim}-d {dtype_name(leaf.dtype)}"
            return leaf if leaf is None else repr(leaf)

        return map_to_plain(of_leaf, nest)

    @contextlib.contextmanager
    def _without_side_effects(self, functions: Sequence[Any]) -> Iterator[None]:
        """Tracing runs code that the program may skip or repeat, so it must change no variable."""
        snapshot = Snapshot(functions, self.table.sandbox.scopes())
        yield
        for name, value in snapshot.assignments():
            if not self._is_out_of_scope(value):
                self.refuse(f"assigns '{name}' inside a branch or loop. Return it instead")
        for name in snapshot.mutations():
            self.refuse(f"changes '{name}' inside a branch or loop. Return the value instead")

    def _is_out_of_scope(self, nest: Any) -> bool:
        """Whether closed blocks made every leaf, so that any later use is refused anyway."""

        def source_of(leaf: Any) -> Value | None:
            if isinstance(leaf, TracedSize):
                return leaf.source
            return self.values.find(leaf) if isinstance(leaf, Tensor) else None

        values = [source_of(leaf) for leaf in leaves(nest)]
        return bool(values) and all(s is not None and not self.is_visible(s) for s in values)


def _unboxed(value: Any) -> Any:
    """NumPy's scalars have operators of their own, which would be tried first."""
    return value.item() if isinstance(value, np.generic) else value
