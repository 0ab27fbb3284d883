"""Recording one call of a function as the steps of a program.

The bindings hand over whatever the function does with a tensor (python/bindings/recording.h). The
recorder does it, with copies in place of the model's tensors, and notes the step. It is off while
the bindings call it; the methods that Python code calls switch it off themselves where they must.
"""

from __future__ import annotations

import functools
import math
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import Size
from oarlock.jit._export.nests import leaves, map_sorted, references_in, tensors_in, with_tensors
from oarlock.jit._export.refusal import (
    Line,
    Refusal,
    current_line,
    is_reporting,
    library_calls,
    refusal,
)
from oarlock.jit._export.tensor_table import Stored, TensorTable, dtype_name
from oarlock.jit._export.traced_size import TracedCount, TracedSize, is_traced, plain
from oarlock.tensor._conversion import array_if_pandas, as_tensor

# As in the file. Until it is written, a step also has its "line".
Step: TypeAlias = dict[str, Any]
Block: TypeAlias = dict[str, Any]

_INT64 = range(-(2**63), 2**63)
# The operators that are exactly an exported function. The others are "operator.add" and so on.
_OPERATOR_FUNCTIONS = {
    "matmul": "matmul",
    "and_": "bitwise_and",
    "or_": "bitwise_or",
    "xor": "bitwise_xor",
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
# What these make of the result of `shape` still depends only on sizes.
_KEEP_SIZES = {"astype", "cast", "ceil", "floor", "prod", "unbind", *_OPERATOR_FUNCTIONS.values()}
_READS_VALUE = "reads a tensor's value"
_ACTIONS_BY_METHOD = {
    **dict.fromkeys(
        ["numpy", "tolist", "__array__", "__dlpack__", "__repr__", "__format__"],
        _READS_VALUE,
    ),
    **dict.fromkeys(["register_hook", "_register_backward_hook"], "uses a hook"),
    "apply": "uses a PyLayer",
}


class Value(NamedTuple):
    """Where a tensor or a size was made."""

    number: int
    steps: list[Step]  # Those of its block, which must be open for it to be used.
    line: Line


class ValueTable:
    """The origin of each living tensor that a recorded call made. It keeps none alive."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Tensor], Value]] = {}

    def add(self, tensor: Tensor, origin: Value) -> None:
        self._known[id(tensor)] = weakref.ref(tensor), origin

    def find(self, tensor: Tensor) -> Value | None:
        reference, origin = self._known.get(id(tensor), (lambda: None, None))
        return origin if reference() is tensor else None


def untraced(function: Callable[..., Any], *args: Any) -> Any:
    return _C.call_with_recorder(None, functools.partial(function, *args))


def encode_number(number: Any) -> Any:
    if isinstance(number, complex):
        return {"complex": [encode_number(number.real), encode_number(number.imag)]}
    if isinstance(number, float):
        return float(number) if math.isfinite(number) else {"float": str(float(number))}
    if isinstance(number, bool):
        return number
    return int(number) if int(number) in _INT64 else float(number)


class BlockBuilder:
    def __init__(self, table: TensorTable, values: ValueTable, traces_sizes: bool = True) -> None:
        self._traces_sizes = traces_sizes
        self.table = table
        self.values = values
        self.next_number = 0
        self.element_count = 0
        # The function may catch these, or see another error in their place.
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
        """Records ``function(*arguments)``. Returns its block, and what it returned."""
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
            numbers.discard(self.next_number)  # Each turn of a loop uses the same numbers.
        self.next_number += 1
        return Value(self.next_number - 1, self._open[-1], current_line())

    def _define(self, tensor: Tensor) -> int:
        origin = self._new_value()
        self.values.add(tensor, origin)
        self.element_count += tensor.size
        return origin.number

    def is_visible(self, origin: Value) -> bool:
        return any(origin.steps is steps for steps in self._open)

    def _reference(self, origin: Value) -> dict[str, int]:
        if not self.is_visible(origin):
            self.refuse(
                f"uses a value that {origin.line} made in an earlier call, or inside a branch or "
                "loop that did not return it. Keep state in a buffer that is made beforehand and "
                "written in place"
            )
        return {"value": origin.number}

    def _stored(self, tensor: Tensor) -> tuple[Stored, Tensor]:
        """The entry of a tensor from outside, and the copy that stands in for it."""
        tensor = self.table.sandbox.private(tensor)
        if id(tensor) not in self._copies:
            if not tensor.is_leaf:
                self.refuse(
                    "uses a tensor that was computed from trainable ones outside the function, "
                    "which a program could not keep up to date. Compute it inside, or detach it"
                )
            if _C.has_hooks(tensor):
                self.refuse("uses a tensor that has a hook")
            stored = self.table.find(tensor)
            stored.first_use = stored.first_use or current_line()
            copy = tensor.detach().clone()
            copy.stop_gradient = tensor.stop_gradient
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
        """What to compute with in place of an argument."""
        if isinstance(value, Tensor):
            return value if self.values.find(value) else self._stored(value)[1]
        if isinstance(value, slice):
            return slice(*self.concrete([value.start, value.stop, value.step]))
        return (
            map_sorted(self.concrete, value) if isinstance(value, (list, tuple)) else plain(value)
        )

    def encode(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            origin = self.values.find(value)
            return self._reference(origin) if origin else self._encode_stored(value)
        if isinstance(value, TracedSize):
            return self._reference(value.origin)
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
        return min(max(operator.index(bound), _INT64[0]), _INT64[-1])

    # Steps.

    def add(self, call: str, args: dict[str, Any], results: Sequence[Any] = (), **more: Any) -> Any:
        """Notes a step whose arguments are encoded. Returns new handles on its results."""
        if _C.get_default_dtype() != self._default_dtype:
            self.refuse("runs after the default dtype was changed")
        handles = [None if tensor is None else _C.new_handle(tensor) for tensor in results]
        numbers = [None if handle is None else self._define(handle) for handle in handles]
        step = {"call": call, "args": args, **more, "results": numbers, "line": current_line()}
        self._open[-1].append({**step, "grad": _C.is_grad_enabled()})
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

    # What the bindings call.

    def refuse(self, action: str) -> NoReturn:
        if action == _READS_VALUE:
            action += (
                ", which the program would freeze. Use static.nn.cond or while_loop to act on it"
            )
        error = refusal(current_line(), action)
        self.refusal = self.refusal or error
        raise error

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
        if (target := first if in_place else given.get("out")) is not None:
            self.add(name, args, [None], out=self.encode(target))
            result = target
        elif name.endswith("_"):
            self.add(name, args, [None])
            result = first
        elif isinstance(result, Tensor):
            (result,) = self.add(name, args, [result])
        else:
            handles = self.add(name, args, result or [])
            result = None if result is None else handles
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
        return self.add(_OPERATOR_FUNCTIONS.get(name, f"operator.{name}"), args, [result])[0]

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
        return self.add("clone", {"x": {"tensor": self.table.literal(tensor).names[0]}}, [tensor])[
            0
        ]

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
        if name == "_numel":
            return self._size(x, None, int(x.size))
        if name in ("stop_gradient", "is_leaf") and self.values.find(x) is None:
            return getattr(self.table.sandbox.private(x), name)
        self.refuse_native_use(f"reads a tensor's {name}, which can differ from call to call")

    def set_attribute(self, x: Tensor, name: str, value: Any) -> None:
        if name != "stop_gradient":
            self.refuse(f"sets a tensor's {name}")
        self.execute(setattr, x, name, value)
        self.add("autograd.set_stop_gradient", self._encoded(x=x, value=value))

    def length(self, x: Tensor) -> int:
        size = self._size(x, 0, len(x))
        if isinstance(size, TracedSize):
            self.escape(size)
        return plain(size)

    def item(self, x: Tensor) -> Any:
        """The one element of a tensor that holds a size, as a traced number."""
        origin = self.values.find(x)
        if origin is None or origin.number not in self._from_sizes or x.dtype.name == "BOOL":
            self.refuse(_READS_VALUE)
        value = self.execute(x.item)
        return self.calculate("+", x, 0, value) if self._traces_sizes else value

    # What the package's Python code calls.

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
        origin, view_origin = self.values.find(x), self.values.find(view)
        if origin is None or view_origin is None or origin.steps is not self._open[-1]:
            self.refuse("changes the shape of a tensor from outside the function, branch or loop")
        untraced(_C.rebind, x, view)
        self.values.add(x, view_origin)

    # Sizes.

    def _size(self, x: Tensor, axis: int | None, value: int) -> Any:
        if not self._traces_sizes or self.values.find(x) is None:  # A stored shape is fixed.
            return value
        origin = self._size_step("size.read", value, x=x, axis=axis)
        return (TracedCount if axis is None else TracedSize)(value, origin)

    def _size_step(self, call: str, value: Any, **given: Any) -> Value:
        args, origin = self._encoded(**given), self._new_value()
        step = {"call": call, "args": args, "results": [origin.number], "line": origin.line}
        self._open[-1].append({**step, "seen": value})
        self._from_sizes.add(origin.number)
        return origin

    def calculate(self, symbol: str, x: Any, y: Any, result: float) -> TracedSize:
        origin = self._size_step("size.calculate", result, operator=symbol, x=x, y=y)
        return TracedSize(result, origin)

    def require(self, symbol: str, x: Any, y: Any, **more: Any) -> None:
        line = current_line()
        args = self._encoded(operator=symbol, x=x, y=y, source=line.short())
        step = {"call": "size.require", "args": args, "results": [], "line": line}
        self._open[-1].append({**step, "seen": (plain(x), plain(y)), **more})

    def escape(self, size: TracedSize) -> None:
        """Python took the plain value of a size; the program then holds only for it."""
        if not is_reporting():
            self.require("==", size, size.value, escape="size")

    def fix_ranks(self, nest: Any) -> None:
        """Python learns the ranks of these tensors; the program then holds only for those."""
        for x in tensors_in(nest):
            origin = self.values.find(x)
            if origin is not None and origin.number in self._free_ranks:
                (shape,) = self.add("shape", self._encoded(input=x), [_C.shape(x)])
                self.require("==", self._size(shape, 0, x.ndim), x.ndim, escape="rank")
                if origin.steps is self._open[-1]:
                    self._free_ranks.remove(origin.number)


def _unboxed(value: Any) -> Any:
    """NumPy's scalars have operators of their own, which would be tried first."""
    return value.item() if isinstance(value, np.generic) else value
