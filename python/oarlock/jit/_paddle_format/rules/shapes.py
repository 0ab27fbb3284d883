"""Functions that read shapes, or move elements."""

from __future__ import annotations

import math
from typing import Any

from oarlock import _C
from oarlock.jit._paddle_format.emitter import (
    Call,
    Emitter,
    Unsupported,
    attributes,
    direct,
    dtype_of,
    fixed,
    listed,
    rule,
    values_in,
)
from oarlock.jit._paddle_format.pir import FREE, Value
from oarlock.jit._paddle_format.subscripts import get_item

for _name, _recipe in {
    "flip": "flip x axis:i32[]",
    "tril": "tril x diagonal:i32",
    "triu": "triu x diagonal:i32",
    "roll": "roll x ints@shifts axis:i64[]",
    "scatter": "scatter x index updates overwrite:bool",
    "scatter_nd_add": "scatter_nd_add x index updates",
    "index_add": "index_add x index value axis:i32",
    "index_put": "index_put x indices value accumulate:bool",
}.items():
    direct(_name, _recipe, keeps_shape=True)
for _name, _recipe in {
    "numel": "numel x",
    "tile": "tile x ints@repeat_times",
    "gather_nd": "gather_nd x index",
    "index_sample": "index_sample x index",
    "masked_select": "masked_select x mask",
    "nonzero": "nonzero x",
}.items():
    direct(_name, _recipe)


@rule("shape")
def shape(e: Emitter, c: Call) -> Value:
    return e.op("shape64", [c.input], {}, c.result.astype("int64"), [c.input.rank])


def _sizes_from(x: Value, shape: Any, same: int) -> list[int] | None:
    """``same`` stands for the size of x on that axis."""
    if isinstance(shape, Value):
        return None
    shape = listed(shape)
    own = [FREE] * (len(shape) - x.rank) + x.sizes if same == FREE else x.sizes
    return [FREE if values_in(n) else own[axis] if n == same else n for axis, n in enumerate(shape)]


@rule("reshape view_shape")
def reshape(e: Emitter, c: Call) -> Value:
    return e.op("reshape", [c.x, e.ints(c.shape)], {}, c.result, _sizes_from(c.x, c.shape, 0))


@rule("expand broadcast_to")
def expand(e: Emitter, c: Call) -> Value:
    return e.op("expand", [c.x, e.ints(c.shape)], {}, c.result, _sizes_from(c.x, c.shape, FREE))


rule("expand_as")(lambda e, c: e.call("expand", c.x, e.call("shape", c.y)))


@rule("flatten")
def flatten(e: Emitter, c: Call) -> Value:
    if c.x.rank == 0:
        c.ignore("start_axis", "stop_axis")
        return e.call("reshape", c.x, [1])
    start, stop = c.start_axis % c.x.rank, c.stop_axis % c.x.rank
    merged = c.x.sizes[start : stop + 1]
    sizes = [
        *c.x.sizes[:start],
        FREE if FREE in merged else math.prod(merged),
        *c.x.sizes[stop + 1 :],
    ]
    given = attributes(start_axis=("i32", start), stop_axis=("i32", stop))
    return e.op("flatten", [c.x], given, c.result, sizes)


@rule("squeeze")
def squeeze(e: Emitter, c: Call) -> Value:
    axes = [axis % max(c.x.rank, 1) for axis in listed(fixed(c.axis))] or range(c.x.rank)
    kept = [size for axis, size in enumerate(c.x.sizes) if axis not in axes or size != 1]
    is_known = len(kept) == c.result.ndim and all(
        size != FREE or axis not in axes for axis, size in enumerate(c.x.sizes)
    )
    return e.op("squeeze", [c.x, e.ints(c.axis)], {}, c.result, kept if is_known else None)


@rule("unsqueeze")
def unsqueeze(e: Emitter, c: Call) -> Value:
    sizes = list(c.x.sizes)
    for axis in listed(fixed(c.axis)):
        sizes.insert(axis % (len(sizes) + 1), 1)
    return e.op("unsqueeze", [c.x, e.ints(c.axis)], {}, c.result, sizes)


@rule("transpose permute t swapaxes swapaxes_from_zero")
@rule("transpose_two_dims matrix_transpose moveaxis")
def transpose(e: Emitter, c: Call) -> Value:
    x = c.first()
    c.ignore(*c.arguments)
    # The function shows its order of axes on a tensor whose sizes count them.
    counter = _C.expand(_C.zeros([]), list(range(2, x.rank + 2)))
    others = fixed([value for name, value in c.arguments.items() if name != "name"][1:])
    order = [size - 2 for size in getattr(_C, c.function)(counter, *others).shape]
    sizes = [x.sizes[axis] for axis in order]
    return e.op("transpose", [x], attributes(perm=("i32[]", order)), c.result, sizes)


@rule("concat stack")
def join(e: Emitter, c: Call) -> Value:
    parts = [e.cast(x, dtype_of(c.result)) for x in c.x]
    axis = fixed(c.axis) % c.result.ndim
    columns = list(zip(*(x.sizes for x in parts), strict=False))
    sizes = [max(column) for column in columns]
    if c.function == "stack":
        sizes.insert(axis, len(parts))
        return e.op("stack", [parts], attributes(axis=("i32", axis)), c.result, sizes)
    if any(x.rank != c.result.ndim for x in parts):
        raise Unsupported("of tensors of several ranks")
    sizes[axis] = FREE if FREE in columns[axis] else sum(columns[axis])
    return e.op("concat", [parts, e.scalar(axis, "int32")], {}, c.result, sizes)


@rule("split chunk")
def split(e: Emitter, c: Call) -> list[Value]:
    sections = c.chunks if c.function == "chunk" else c.num_or_sections
    axis = e.scalar(fixed(c.axis) % c.x.rank, "int32")
    if isinstance(sections, list):
        return e.op("split", [c.x, e.ints(sections), axis], {}, [list(c.result)])[0]
    given = attributes(num=("i32", len(c.result)))
    return e.op("split_with_num", [c.x, axis], given, [list(c.result)])[0]


@rule("unbind unstack")
def unbind(e: Emitter, c: Call) -> list[Value]:
    c.ignore("num")
    x = c.first()
    return e.op("unbind", [x], attributes(axis=("i32", c.axis % x.rank)), [list(c.result)])[0]


@rule("broadcast_tensors")
def broadcast_tensors(e: Emitter, c: Call) -> list[Value]:
    return e.op("broadcast_tensors", [c.input], {}, [list(c.result)])[0]


@rule("meshgrid")
def meshgrid(e: Emitter, c: Call) -> list[Value]:
    if c.indexing == "xy":
        raise Unsupported("with indexing='xy'")
    return e.op("meshgrid", [c.x], {}, [list(c.result)])[0]


def _numbers(e: Emitter, given: Any, count: int) -> list[Any]:
    return [get_item(e, given, [i]) for i in range(count)] if isinstance(given, Value) else given


@rule("slice strided_slice")
def slices(e: Emitter, c: Call) -> Value:
    x, count = c.first(), len(c.axes)
    steps = _numbers(e, c.strides, count) if c.function == "strided_slice" else [1] * count
    index = [slice(None)] * x.rank
    bounds = zip(
        c.axes, _numbers(e, c.starts, count), _numbers(e, c.ends, count), steps, strict=True
    )
    for axis, start, end, step in bounds:
        index[axis] = slice(start, end, step)
    return get_item(e, x, index)


@rule("repeat_interleave")
def repeat_interleave(e: Emitter, c: Call) -> Value:
    c.ignore("output_size")
    x = e.call("flatten", c.x) if c.axis is None else c.x
    axis = (c.axis or 0) % x.rank
    if isinstance(c.repeats, Value) and c.repeats.sizes not in ([], [1]):
        given = attributes(axis=("i32", axis))
        return e.op("repeat_interleave_with_tensor_index", [x, c.repeats], given, c.result)
    times = [c.repeats if i == axis + 1 else 1 for i in range(x.rank + 1)]
    return e.call(
        "flatten", e.call("tile", e.call("unsqueeze", x, axis + 1), times), axis, axis + 1
    )


@rule("pad")
def pad(e: Emitter, c: Call) -> Value:
    x, is_last = c.x, (c.data_format or "").endswith("C")
    widths = _numbers(e, c.pad, c.pad.sample.size) if isinstance(c.pad, Value) else c.pad
    pairs = [widths[i : i + 2] for i in range(0, len(widths), 2)]
    # From here on they run from the first axis.
    if not (len(pairs) == x.rank and c.pad_from_left_axis):
        c.ignore("pad_from_left_axis")
        behind = [[0, 0]] if is_last and len(pairs) == x.rank - 2 else []
        pairs = [[0, 0]] * (x.rank - len(pairs) - len(behind)) + pairs[::-1] + behind
    if any(width < 0 for width in widths if not isinstance(width, Value)):
        raise Unsupported("with a negative width")
    spatial = pairs[1:-1] if is_last else pairs[2:]
    is_spatial = 3 <= x.rank <= 5 and pairs[0] == pairs[-1 if is_last else 1] == [0, 0]
    if not is_spatial and c.mode == "constant":
        given = attributes(paddings=("i32[]", [width for pair in pairs for width in pair]))
        return e.op("pad", [x, e.scalar(c.value, "float32")], given, c.result)
    if not is_spatial:
        raise Unsupported(f"with mode={c.mode!r} on these axes")
    extra = [axis + (1 if is_last else 2) for axis in range(5 - x.rank)]
    volume, result = (
        (e.call("unsqueeze", x, extra), c.result.unsqueeze(extra)) if extra else (x, c.result)
    )
    flat = [width for pair in spatial[::-1] for width in pair] + [0, 0] * len(extra)
    given = attributes(
        mode=("str", c.mode),
        pad_value=("f32", c.value),
        data_format=("str", "NDHWC" if is_last else "NCDHW"),
    )
    padded = e.op("pad3d", [volume, e.ints(flat)], given, result)
    return e.call("squeeze", padded, extra) if extra else padded


@rule("index_select")
def index_select(e: Emitter, c: Call) -> Value:
    index = c.index if c.index.rank else e.call("reshape", c.index, [1])
    return e.op("index_select", [c.x, index], attributes(axis=("i32", c.axis)), c.result)


@rule("gather")
def gather(e: Emitter, c: Call) -> Value:
    return e.op("gather", [c.x, c.index, e.scalar(c.axis or 0, "int32")], {}, c.result)


def _broadcast_index(e: Emitter, c: Call) -> Value:
    if not c.broadcast:
        return c.indices
    axes = range(c.arr.rank)
    return e.call(
        "expand", c.indices, [-1 if i == c.axis % c.arr.rank else e.size(c.arr, i) for i in axes]
    )


@rule("take_along_axis")
def take_along_axis(e: Emitter, c: Call) -> Value:
    given = attributes(axis=("i32", c.axis % c.arr.rank))
    return e.op("take_along_axis", [c.arr, _broadcast_index(e, c)], given, c.result)


@rule("put_along_axis")
def put_along_axis(e: Emitter, c: Call) -> Value:
    index, values = _broadcast_index(e, c), e.tensor(c.values, c.arr.dtype)
    if c.broadcast or values.rank == 0:
        values = e.call("expand_as", values, index)
    given = attributes(
        axis=("i32", c.axis % c.arr.rank),
        reduce=("str", c.reduce),
        include_self=("bool", c.include_self),
    )
    return e.op("put_along_axis", [c.arr, index, values], given, c.result, c.arr.sizes)


@rule("one_hot")
def one_hot(e: Emitter, c: Call) -> Value:
    if c.num_classes == -1:
        raise Unsupported("without num_classes")
    return e.op("one_hot", [c.x, e.scalar(c.num_classes, "int32")], {}, c.result)
