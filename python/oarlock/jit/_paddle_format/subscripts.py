"""Subscripts as Paddle's slices, gathers and scatters."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.jit._paddle_format.emitter import Emitter, Unsupported, attributes, concrete, values_in
from oarlock.jit._paddle_format.pir import FREE, Value

_FAR = 2**31 - 1
_ALL = slice(None)


class _Bounds(NamedTuple):
    axes: list[int]
    starts: list[Any]
    ends: list[Any]
    steps: list[int]
    dropped: list[int]


def _is_tensor(entry: Any) -> bool:
    return isinstance(entry, Value) and (entry.rank > 0 or entry.dtype == "bool")


def _width(entry: Any) -> int:
    """How many axes of the tensor an entry takes."""
    if _is_tensor(entry) and entry.dtype == "bool":
        return entry.rank
    return 0 if entry is None or isinstance(entry, str) else 1


def _without_ellipsis(x: Value, index: list[Any]) -> list[Any]:
    rest = [_ALL] * (x.rank - sum(map(_width, index)))
    at = next((i for i, entry in enumerate(index) if isinstance(entry, str)), len(index))
    return [*index[:at], *rest, *index[at + 1 :]]


def _bounds(e: Emitter, index: list[Any]) -> _Bounds:
    """Of an index that has only slices and integers."""
    bounds = _Bounds([], [], [], [], [])
    for axis, entry in enumerate(index):
        if not isinstance(entry, slice):
            bounds.dropped.append(axis)
            after = (
                e.call("add", e.tensor(entry, "int64"), 1)
                if isinstance(entry, Value)
                else entry + 1
            )
            entry = slice(entry, after or None)
        if values_in(entry.step):
            raise Unsupported("with a step that is computed")
        if entry != _ALL:
            step = entry.step or 1
            start = (0 if step > 0 else -1) if entry.start is None else entry.start
            end = (_FAR if step > 0 else -_FAR) if entry.stop is None else entry.stop
            bounds.axes.append(axis)
            bounds.steps.append(step)
            for bound, found in ((start, bounds.starts), (end, bounds.ends)):
                found.append(bound if isinstance(bound, Value) else min(max(bound, -_FAR), _FAR))
    return bounds


def _sliced(e: Emitter, x: Value, index: list[Any]) -> Value:
    b = _bounds(e, index)
    if not b.axes:
        return x
    sample = x.sample[tuple(concrete(index))]
    whole = [
        size if entry == _ALL or not isinstance(entry, slice) else FREE
        for size, entry in zip(x.sizes, index, strict=True)
    ]
    for axis, entry in enumerate(index):
        if isinstance(entry, slice) and x.sizes[axis] >= 0 and not values_in(entry):
            whole[axis] = len(range(x.sizes[axis])[entry])
    sizes = [size for axis, size in enumerate(whole) if axis not in b.dropped]
    if all(step == 1 for step in b.steps):
        flags = [-1 if values_in([s, t]) else 1 for s, t in zip(b.starts, b.ends, strict=True)]
        given = attributes(
            axes=("i64[]", b.axes), infer_flags=("i64[]", flags), decrease_axis=("i64[]", b.dropped)
        )
        return e.op("slice", [x, e.ints(b.starts), e.ints(b.ends)], given, sample, sizes)
    if b.dropped:
        rest = [entry for entry in index if isinstance(entry, slice)]
        return _sliced(e, _sliced(e, x, [_ALL if isinstance(i, slice) else i for i in index]), rest)
    operands = [x, e.ints(b.starts), e.ints(b.ends), e.ints(b.steps)]
    return e.op("strided_slice", operands, attributes(axes=("i32[]", b.axes)), sample, sizes)


def _coordinates(e: Emitter, entries: list[Value]) -> list[Value]:
    """One tensor of integers for each axis that the entries take, all of one shape."""
    parts: list[Value] = []
    for entry in entries:
        if entry.dtype != "bool":
            parts.append(e.cast(entry, "int64"))
        elif entry.rank == 0:
            raise Unsupported("with a single bool")
        else:
            found = e.call("nonzero", entry)
            parts += [_sliced(e, found, [_ALL, axis]) for axis in range(entry.rank)]
    return e.call("broadcast_tensors", parts) if len(entries) > 1 else parts


def get_item(e: Emitter, x: Value, index: list[Any]) -> Value:
    result = x.sample[tuple(... if isinstance(i, str) else i for i in concrete(index))]
    index = _without_ellipsis(x, index)
    basic = [i for entry in index for i in [_ALL if _is_tensor(entry) else entry] * _width(entry)]
    y = _sliced(e, x, basic)
    # An entry for each axis that is left or new.
    left = [
        i
        for entry in index
        if entry is None or isinstance(entry, slice) or _is_tensor(entry)
        for i in [entry] * max(_width(entry), 1)
    ]
    if new_axes := [axis for axis, entry in enumerate(left) if entry is None]:
        y = e.call("unsqueeze", y, new_axes)
    if axes := [axis for axis, entry in enumerate(left) if _is_tensor(entry)]:
        _check_integers_are_plain(index)
        y = _gathered(e, y, axes, _coordinates(e, list(filter(_is_tensor, index))))
    return e.checked(y, result)


def _check_integers_are_plain(index: list[Any]) -> None:
    """An integer that a slice parts from the tensors moves their axes to the front."""
    kinds = "".join(
        "s" if i is None or isinstance(i, slice) else "t" if _is_tensor(i) else "i" for i in index
    )
    if "s" in kinds.strip("s") and "i" in kinds and "s" in kinds[: kinds.index("t")]:
        raise Unsupported("with both integers and tensors, apart from each other")


def _gathered(e: Emitter, x: Value, axes: list[int], parts: list[Value]) -> Value:
    order = [*axes, *(axis for axis in range(x.rank) if axis not in axes)]
    front = x if order == sorted(order) else e.call("transpose", x, order)
    y = e.call("gather_nd", front, e.call("stack", parts, -1))
    first, count = axes[0], parts[0].rank
    if first == 0 or axes != list(range(first, first + len(axes))):
        return y
    return e.call(
        "transpose", y, [*range(count, count + first), *range(count), *range(count + first, y.rank)]
    )


def _from_start(e: Emitter, x: Value, axis: int, entry: Any) -> Any:
    """Paddle would write nothing at a computed -1, whose slice ends at 0."""
    if not isinstance(entry, Value):
        return entry
    position = e.tensor(entry, "int64")
    wrapped = e.call("add", position, e.tensor(e.size(x, axis), "int64"))
    return e.call("where", e.call("less_than", position, 0), wrapped, position)


def set_item(e: Emitter, x: Value, index: list[Any], value: Any) -> Value:
    """A copy of x with the value written to it."""
    result = x.sample.clone()
    result[tuple(... if isinstance(i, str) else i for i in concrete(index))] = concrete(value)
    index = _without_ellipsis(x, index)
    if any(entry is None for entry in index):
        raise Unsupported("with a new axis")
    source = e.tensor(value, x.dtype)
    if any(map(_is_tensor, index)):
        return e.checked(_scattered(e, x, index, source), result)
    b = _bounds(e, [_from_start(e, x, axis, entry) for axis, entry in enumerate(index)])
    if not b.axes:
        mask = e.call("ones_like", x, "bool")
        return e.checked(e.call("where", mask, source, x), result)
    while source.rank > x.rank - len(b.dropped):
        source = _sliced(e, source, [0, *[_ALL] * (source.rank - 1)])
    given = attributes(
        axes=("i64[]", b.axes), decrease_axes=("i64[]", b.dropped), none_axes=("i64[]", [])
    )
    operands = [x, source, e.ints(b.starts), e.ints(b.ends), e.ints(b.steps)]
    return e.op("set_value_with_tensor", operands, given, result, x.sizes)


def _scattered(e: Emitter, x: Value, index: list[Any], source: Value) -> Value:
    while index[-1] == _ALL:
        index = index[:-1]
    if any(isinstance(entry, slice) for entry in index):
        raise Unsupported("with a slice before a tensor")
    if len(index) == 1 and index[0].dtype == "bool" and source.rank == 0:
        extra = list(range(index[0].rank, x.rank))
        return e.call(
            "where", e.call("unsqueeze", index[0], extra) if extra else index[0], source, x
        )
    entries = [i if _is_tensor(i) else e.call("reshape", e.tensor(i, "int64"), [1]) for i in index]
    values = source if source.rank else e.call("reshape", source, [1])
    return e.call("index_put", x, _coordinates(e, entries), values)
