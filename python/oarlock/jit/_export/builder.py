"""Builds a program's blocks: numbers the values, encodes the arguments, and appends the steps."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import map_sorted, tensors_in, with_tensors
from oarlock.jit._export.refusal import (
    Line,
    Refusal,
    current_line,
    is_reporting,
    refusal,
)
from oarlock.jit._export.steps import INT64, Block, Step, encode_number, references_in
from oarlock.jit._export.tensor_table import Stored, TensorTable
from oarlock.jit._export.traced_size import TracedCount, TracedSize, plain

# The operators that equal a public function. The others are "operator.add" and so on.
OPERATOR_FUNCTIONS = {
    "matmul": "matmul",
    "and_": "bitwise_and",
    "or_": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    "invert": "bitwise_not",
    "neg": "neg",
    "pos": "clone",
    "abs": "abs",
    "lt": "less_than",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
    "gt": "greater_than",
    "ge": "greater_equal",
}
# Given only tensors that hold sizes, such as the result of `shape`, these give sizes too.
_KEEP_SIZES = {"astype", "cast", "ceil", "floor", "prod", "unbind", *OPERATOR_FUNCTIONS.values()}
READS_VALUE = "reads a tensor's value"


class Value(NamedTuple):
    """A tensor or a size that a step made."""

    number: int  # Its id in the file.
    steps: list[Step]  # The steps of its block. The value is in scope while that block is open.
    line: Line


class ValueTable:
    """Maps each tensor that a traced call made to its value, by weak reference."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Tensor], Value]] = {}

    def add(self, tensor: Tensor, source: Value) -> None:
        self._known[id(tensor)] = weakref.ref(tensor), source

    def find(self, tensor: Tensor) -> Value | None:
        reference, source = self._known.get(id(tensor), (lambda: None, None))
        return source if reference() is tensor else None


def untraced(function: Callable[..., Any], *args: Any) -> Any:
    return _C.call_with_recorder(None, functools.partial(function, *args))


class BlockBuilder:
    """Collects the steps of one call. Ops run on copies of the model's tensors."""

    def __init__(self, table: TensorTable, values: ValueTable, traces_sizes: bool = True) -> None:
        self._traces_sizes = traces_sizes
        self.table = table
        self.values = values
        self.next_number = 0
        self.element_count = 0
        # Kept here, since the traced function may catch the exception or raise another.
        self.refusal: Refusal | None = None
        self.failed_line: Line | None = None
        self._open: list[list[Step]] = []
        self._copies: dict[int, tuple[Stored, Tensor]] = {}
        # By number: the values that only sizes decide, and the tensors whose rank sizes decide.
        self._from_sizes: set[int] = set()
        self._free_ranks: set[int] = set()
        self._default_dtype = _C.get_default_dtype()

    # Blocks and values.

    def block(self, function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Block, Any]:
        """Traces ``function(*arguments)``. Returns its block, and what it returned."""
        steps: list[Step] = []
        self._open.append(steps)
        try:
            given = [_C.new_handle(tensor) for tensor in tensors_in(arguments)]
            parameters = [self._define(tensor) for tensor in given]
            result = self.traced(function, *with_tensors(arguments, given))
            if steps is not self._open[0]:
                self.fix_ranks(result)
            outputs = [self.encode(tensor) for tensor in tensors_in(result)]
            result = with_tensors(result, self.concrete(tensors_in(result)))
        finally:
            self._open.pop()
        return {"parameters": parameters, "steps": steps, "outputs": outputs}, result

    def traced(self, function: Callable[..., Any], *args: Any) -> Any:
        return _C.call_with_recorder(self, functools.partial(function, *args))

    def note_writes(self) -> None:
        for stored, copy in self._copies.values():
            stored.is_written |= copy.inplace_version > 0

    def _new_value(self) -> Value:
        for numbers in (self._from_sizes, self._free_ranks):
            numbers.discard(self.next_number)  # A loop's iterations reuse the numbers.
        self.next_number += 1
        return Value(self.next_number - 1, self._open[-1], current_line())

    def _define(self, tensor: Tensor) -> int:
        source = self._new_value()
        self.values.add(tensor, source)
        self.element_count += tensor.size
        return source.number

    def is_visible(self, source: Value) -> bool:
        return any(source.steps is steps for steps in self._open)

    def _reference(self, source: Value) -> dict[str, int]:
        if not self.is_visible(source):
            self.refuse(
                f"uses a value that {source.line} made in an earlier call, or inside a branch or "
                "loop that did not return it. Keep state in a buffer that is made beforehand and "
                "written in place"
            )
        return {"value": source.number}

    def _stored(self, tensor: Tensor) -> tuple[Stored, Tensor]:
        """For a tensor that no step made: its entry in the table, and the copy that ops get."""
        tensor = self.table.sandbox.private(tensor)
        if id(tensor) not in self._copies:
            if not tensor.is_leaf and not self.table.is_buffer(tensor):
                self.refuse(
                    "uses a tensor that was computed from trainable ones outside the function, "
                    "which a program could not keep up to date. Compute it inside, or detach it"
                )
            if _C.has_hooks(tensor):
                self.refuse("uses a tensor that has a hook")
            stored = self.table.find(tensor)
            stored.first_use = stored.first_use or current_line()
            copy = tensor.detach().clone()
            copy.stop_gradient = tensor.stop_gradient or not tensor.is_leaf
            self._copies[id(tensor)] = stored, copy
        return self._copies[id(tensor)]

    def _encode_stored(self, tensor: Tensor) -> Any:
        stored, copy = self._stored(tensor)
        reference = {"tensor": stored.names[0]}
        if self.table.sandbox.private(tensor).stop_gradient > stored.original.stop_gradient:
            # The layer's own train() or eval() froze it.
            return self.encode(self.add("detach", {"self": reference}, [copy.detach()])[0])
        return reference

    def concrete(self, value: Any) -> Any:
        """An argument as the op gets it: sizes are plain, and the model's tensors are copies."""
        if isinstance(value, Tensor):
            return value if self.values.find(value) else self._stored(value)[1]
        if isinstance(value, slice):
            return slice(*self.concrete([value.start, value.stop, value.step]))
        return (
            map_sorted(self.concrete, value) if isinstance(value, (list, tuple)) else plain(value)
        )

    def encode(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            source = self.values.find(value)
            return self._reference(source) if source else self._encode_stored(value)
        if isinstance(value, TracedSize):
            return self._reference(value.source)
        if isinstance(value, (np.ndarray, np.generic)):
            value = value.tolist()
        if isinstance(value, (list, tuple, range)):
            return [self.encode(item) for item in value]
        if isinstance(value, slice):
            return {"slice": [self._bound(b) for b in (value.start, value.stop, value.step)]}
        if value is None or isinstance(value, str):
            return value
        return "..." if value is Ellipsis else encode_number(value)

    def _bound(self, bound: Any) -> Any:
        if bound is None or isinstance(bound, (Tensor, TracedSize)):
            return self.encode(bound)
        return min(max(operator.index(bound), INT64[0]), INT64[-1])

    # Steps.

    def add(self, call: str, args: dict[str, Any], results: Sequence[Any] = (), **more: Any) -> Any:
        """Appends a step whose arguments are encoded. Returns new handles on its results."""
        if _C.get_default_dtype() != self._default_dtype:
            self.refuse("runs after the default dtype was changed")
        handles = [None if tensor is None else _C.new_handle(tensor) for tensor in results]
        numbers = [None if handle is None else self._define(handle) for handle in handles]
        step = {"call": _C.stored_name(call), "args": args, **more, "results": numbers}
        self._open[-1].append({**step, "line": current_line(), "grad": _C.is_grad_enabled()})
        used, made = set(references_in(args, "value")), {n for n in numbers if n is not None}
        if call in ("squeeze", "control.graph") or not used.isdisjoint(self._free_ranks):
            self._free_ranks |= made
        keeps_sizes = call in _KEEP_SIZES or call.startswith("operator.")
        uses_sizes = used <= self._from_sizes and not any(references_in(args, "tensor"))
        if call in ("shape", "numel") or (keeps_sizes and uses_sizes):
            self._from_sizes |= made
        return handles

    def _encoded(self, /, **args: Any) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in args.items()}

    def execute(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = (
            self.concrete(args),
            {name: self.concrete(value) for name, value in kwargs.items()},
        )
        try:
            return function(*args, **kwargs)
        except Exception:
            self.failed_line = current_line()
            raise

    def refuse(self, action: str) -> NoReturn:
        """Fails the export. ``action`` completes "this line ..."."""
        if action == READS_VALUE:
            action += (
                ", which the program would freeze. Use static.nn.cond or while_loop to act on it"
            )
        error = refusal(current_line(), action)
        self.refusal = self.refusal or error
        raise error

    # Sizes.

    def item(self, x: Tensor) -> Any:
        """The one element of a tensor that holds a size, as a traced number."""
        source = self.values.find(x)
        if source is None or source.number not in self._from_sizes or x.dtype.name == "BOOL":
            self.refuse(READS_VALUE)
        value = self.execute(x.item)
        return self.calculate("+", x, 0, value) if self._traces_sizes else value

    def _size(self, x: Tensor, axis: int | None, value: int) -> Any:
        if not self._traces_sizes or self.values.find(x) is None:  # A stored shape is fixed.
            return value
        source = self._size_step("size.read", value, x=x, axis=axis)
        return (TracedCount if axis is None else TracedSize)(value, source)

    def _size_step(self, call: str, value: Any, **given: Any) -> Value:
        args, source = self._encoded(**given), self._new_value()
        step = {"call": call, "args": args, "results": [source.number], "line": source.line}
        self._open[-1].append({**step, "seen": value})
        self._from_sizes.add(source.number)
        return source

    def calculate(self, symbol: str, x: Any, y: Any, result: float) -> TracedSize:
        source = self._size_step("size.calculate", result, operator=symbol, x=x, y=y)
        return TracedSize(result, source)

    def require(self, symbol: str, x: Any, y: Any, **more: Any) -> None:
        line = current_line()
        args = self._encoded(operator=symbol, x=x, y=y, source=line.short())
        step = {"call": "size.require", "args": args, "results": [], "line": line}
        self._open[-1].append({**step, "seen": (plain(x), plain(y)), **more})

    def specialize(self, size: TracedSize) -> None:
        """Python read the plain value of a size, so the program must check that value."""
        if not is_reporting():
            self.require("==", size, size.value, specializes="size")

    def fix_ranks(self, nest: Any) -> None:
        """Python may read the ranks of these tensors, so the program must check any that vary."""
        for x in tensors_in(nest):
            source = self.values.find(x)
            if source is not None and source.number in self._free_ranks:
                (shape,) = self.add("shape", self._encoded(input=x), [_C.shape(x)])
                self.require("==", self._size(shape, 0, x.ndim), x.ndim, specializes="rank")
                if source.steps is self._open[-1]:
                    self._free_ranks.remove(source.number)
