"""What rules write ops with."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock import _C
from oarlock._C import Tensor
from oarlock.jit._export.tensor_table import dtype_name
from oarlock.jit._paddle_format.pir import Json, Program, Value, ValueList, attribute

ANY_PLACE, HOST = attribute("place", [0, 0, ""]), attribute("place", [1, 0, ""])


class Unsupported(Exception):
    """Paddle's ops cannot express a step."""


def dtype_of(x: Tensor) -> str:
    return dtype_name(x.dtype)


def concrete(argument: Any) -> Any:
    """As a function takes it, with samples for values."""
    if isinstance(argument, Value):
        return argument.sample.item() if argument.is_number else argument.sample
    if isinstance(argument, slice):
        return slice(*concrete([argument.start, argument.stop, argument.step]))
    return [concrete(item) for item in argument] if isinstance(argument, list) else argument


def values_in(argument: Any) -> list[Value]:
    if isinstance(argument, slice):
        return values_in([argument.start, argument.stop, argument.step])
    if isinstance(argument, list):
        return [value for item in argument for value in values_in(item)]
    return [argument] if isinstance(argument, Value) else []


def listed(value: Any, count: int = 1) -> list[Any]:
    """One number stands for ``count`` of them."""
    items = list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
    return items * count if len(items) == 1 else items


def fixed(argument: Any) -> Any:
    """For what Paddle takes as an attribute."""
    if not all(value.is_constant for value in values_in(argument)):
        raise Unsupported("with an argument that is computed, where Paddle needs a constant")
    if isinstance(argument, Value):
        return argument.sample.tolist()
    return [fixed(item) for item in argument] if isinstance(argument, list) else argument


def attributes(**given: tuple[str, Any]) -> Json:
    return {name: attribute(kind, fixed(value)) for name, (kind, value) in given.items()}


class Call:
    """A function's arguments, as attributes. Those that no rule reads must have their defaults."""

    def __init__(self, function: str, arguments: dict[str, Any], result: Any) -> None:
        self.function = function
        self.result = result  # For the example inputs.
        self.arguments = arguments
        self.unread = set(arguments)

    def __getattr__(self, name: str) -> Any:
        self.unread.discard(name)
        return self.arguments[name]

    def first(self) -> Any:
        return getattr(self, next(iter(self.arguments)))

    def ignore(self, *names: str) -> None:
        """For those that cannot change the result, or whose effect it shows, such as a dtype."""
        self.unread.difference_update(names)


Rule: TypeAlias = Callable[["Emitter", Call], Any]
RULES: dict[str, Rule] = {}


def rule(functions: str) -> Callable[[Rule], Rule]:
    """Registers how these functions are written. A rule returns its result's values."""

    def register(body: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions.split(), body))
        return body

    return register


def direct(function: str, recipe: str, keeps_shape: bool = False) -> None:
    """The rule for a function that is one op: its name, its operands, and then its attributes.

    An operand is a parameter, perhaps as "ints@parameter" or "dtype@parameter" for one number. An
    attribute is "name:kind" or "name=parameter:kind".
    """
    op, *words = recipe.split()

    def body(e: Emitter, c: Call) -> Any:
        operands, given = [], {}
        for word in words:
            names, _, kind = word.partition(":")
            form, _, parameter = names.split("=")[-1].rpartition("@")
            argument = getattr(c, parameter)
            if kind:
                given[names.split("=")[0]] = kind, listed(argument) if "[" in kind else argument
            elif form:
                operands.append(e.ints(argument) if form == "ints" else e.scalar(argument, form))
            else:
                operands.append(argument)
        sizes = operands[0].sizes if keeps_shape else None
        return e.op(op, operands, attributes(**given), c.result, sizes)

    RULES[function] = body


@functools.cache
def _defaults(function: str) -> dict[str, Any]:
    parameters = inspect.signature(getattr(_C, function)).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


class Emitter:
    def __init__(self) -> None:
        self.program = Program()

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        """Runs a function on the samples, and writes its ops."""
        if function not in RULES:
            raise Unsupported
        defaults = _defaults(function)
        result = getattr(_C, function)(
            *map(concrete, args), **{name: concrete(value) for name, value in kwargs.items()}
        )
        call = Call(function, defaults | dict(zip(defaults, args, strict=False)) | kwargs, result)
        values = RULES[function](self, call)
        for name in sorted(call.unread):
            if (given := call.arguments[name]) != defaults[name]:
                raise Unsupported(f"with {name}={concrete(given)!r:.40}")
        return self.checked(values, result)

    def checked(self, values: Any, result: Any) -> Any:
        """A rule that calls other functions must arrive at the function's own type."""
        if not isinstance(result, Tensor):
            return [self.checked(*pair) for pair in zip(values, result, strict=True)]
        if values.sample.shape != result.shape:
            raise Unsupported("with these shapes")
        value = self.cast(values, dtype_of(result))
        # The sample must share memory as the function's result does.
        return Value(value.id, result, value.sizes, value.is_constant)

    def op(
        self,
        name: str,
        operands: Sequence[Any],
        given: Json,
        result: Any,
        sizes: Sequence[int] | None = None,
        used: int | None = None,
        is_frozen: bool = False,
    ) -> Any:
        """``result`` is a sample, or a sequence of them in which a list stands for a list result.

        ``sizes`` are those of the first. Only the first ``used`` are returned.
        """
        inputs = [self._combined(x) if isinstance(x, list) else x for x in operands]
        is_random = name in ("uniform", "gaussian")
        is_constant = not is_random and all(x is None or x.is_constant for x in inputs)

        def new(sample: Tensor, known: Sequence[int] | None = None) -> Value:
            value = self.program.value(sample, sample.shape if is_constant else known)
            value.is_constant = is_constant
            return value

        if isinstance(result, Tensor):
            self.program.add(
                name, inputs, given, [value := new(result, sizes)], is_frozen=is_frozen
            )
            return value
        results = [
            self.program.value_list([new(item) for item in x])
            if isinstance(x, list)
            else new(x, None if i else sizes)
            for i, x in enumerate(result)
        ]
        self.program.add(name, inputs, given, results)
        return [self._split(x) if isinstance(x, ValueList) else x for x in results[:used]]

    def _combined(self, items: list[Value]) -> ValueList:
        self.program.add("combine", items, {}, [combined := self.program.value_list(items)])
        return combined

    def _split(self, values: ValueList) -> list[Value]:
        self.program.add("split_list", [values], {}, values.items)
        return values.items

    def cast(self, x: Value, dtype: str) -> Value:
        if x.dtype == dtype:
            return x
        given = attributes(dtype=("dtype", dtype))
        return self.op("cast", [x], given, x.sample.astype(dtype), x.sizes)

    def full(self, shape: list[int], number: Any, dtype: str, place: Json = ANY_PLACE) -> Value:
        if isinstance(number, complex) or (isinstance(number, int) and float(number) != number):
            raise Unsupported(f"with the number {number}")
        given = attributes(shape=("intarray", shape), value=("f64", number), dtype=("dtype", dtype))
        return self.op("full", [], {**given, "place": place}, _C.full(shape, number, dtype))

    def tensor(self, x: Any, dtype: str) -> Value:
        """A number or a tensor, as a tensor of that dtype."""
        if not isinstance(x, Value):
            return self.full([], x, dtype)
        return self.cast(Value(x.id, x.sample, x.sizes, x.is_constant), dtype)

    def scalar(self, x: Any, dtype: str) -> Value:
        """An operand that an op reads as one number."""
        return self.tensor(x, dtype) if isinstance(x, Value) else self.full([1], x, dtype, HOST)

    def ints(self, given: Any) -> Value:
        """An operand that an op reads as a list of integers."""
        if isinstance(given, Value) and given.rank == 1:
            return self.cast(given, "int64")
        items = listed(given)
        if not values_in(items):
            numbers = attributes(value=("i64[]", items), dtype=("dtype", "int64"))
            sample = (
                _C.stack([_C.full([], n, "int64") for n in items])
                if items
                else _C.zeros([0], "int64")
            )
            return self.op("full_int_array", [], {**numbers, "place": HOST}, sample)
        parts = [self.tensor(item, "int64") for item in items]
        parts = [self.call("reshape", part, []) if part.rank else part for part in parts]
        sample = _C.stack([part.sample for part in parts])
        return self.op("stack", [parts], attributes(axis=("i32", 0)), sample, [len(parts)])

    def size(self, x: Value, axis: int) -> Any:
        """A plain number if it is the same for all inputs."""
        if x.sizes[axis] >= 0:
            return x.sizes[axis]
        size = self.call("slice", self.call("shape", x), [0], [axis % x.rank], [axis % x.rank + 1])
        return self.as_number(self.call("reshape", size, []))

    def as_number(self, x: Value) -> Value:
        return Value(x.id, x.sample, x.sizes, x.is_constant, is_number=True)
