"""Convolutions and pools. Paddle has none for sequences, so those become images of one row."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock.jit._paddle_format.emitter import (
    Call,
    Emitter,
    Unsupported,
    attributes,
    fixed,
    listed,
    rule,
    values_in,
)
from oarlock.jit._paddle_format.pir import FREE, Value


def _axes(c: Call) -> int:
    return c.x.rank - 2


def _is_last(c: Call) -> bool:
    return "data_format" in c.arguments and c.data_format.endswith("C")


def _format(c: Call) -> tuple[str, str]:
    spatial = "DHW" if _axes(c) == 3 else "HW"
    return "str", f"N{spatial}C" if _is_last(c) else f"NC{spatial}"


def _per_axis(c: Call, given: Any, for_row: int = 1) -> list[Any]:
    return [for_row] * (_axes(c) == 1) + listed(given, _axes(c))


def _padding(c: Call) -> dict[str, Any]:
    axes, padding = _axes(c), fixed(c.padding)
    algorithm = padding.upper() if isinstance(padding, str) else "EXPLICIT"
    widths: list[Any] = [0] * axes if isinstance(padding, str) else listed(padding, axes)
    if isinstance(widths[0], list):
        widths = [n for pair in (widths[1:-1] if _is_last(c) else widths[2:]) for n in pair]
    if axes == 1:
        widths = [0] * len(widths) + widths
    return {"paddings": ("i32[]", widths), "padding_algorithm": ("str", algorithm)}


def _windowed(
    e: Emitter, c: Call, op: str, operands: list[Any], given: dict[str, Any], spatial: Any = None
) -> Any:
    """The op on x and further operands. The batch and the channels of the result are known."""
    x, results = c.x, [c.result] if isinstance(c.result, _C.Tensor) else list(c.result)
    if "with_index" in op:
        results = [results[0], results[0].astype("int32")]
    row, channel = 1 if _is_last(c) else 2, -1 if _is_last(c) else 1
    channels = results[0].shape[channel] if "conv" in op else x.sizes[channel]
    if _axes(c) == 1:
        x, results = e.call("unsqueeze", x, row), [r.unsqueeze(row) for r in results]
    within = slice(1, -1) if _is_last(c) else slice(2, None)
    if FREE not in x.sizes[within] and all(
        FREE not in v.sizes and (v.rank > 1 or v.is_constant) for v in operands
    ):
        spatial = results[0].shape[within]
    sizes = [x.sizes[0], *(spatial or [FREE] * (x.rank - 2))]
    sizes.insert(x.rank if _is_last(c) else 1, channels)
    made = e.op(op, [x, *operands], attributes(**given), results, sizes)
    made = [e.call("squeeze", y, row) for y in made] if _axes(c) == 1 else made
    return made[0] if isinstance(c.result, _C.Tensor) else made


@rule("conv1d conv2d conv3d conv1d_transpose conv2d_transpose conv3d_transpose")
def convolution(e: Emitter, c: Call) -> Value:
    weight = e.call("unsqueeze", c.weight, 2) if _axes(c) == 1 else c.weight
    op, operands = c.function.replace("1d", "2d"), [weight]
    given = {
        "strides": ("i32[]", _per_axis(c, c.stride)),
        **_padding(c),
        "dilations": ("i32[]", _per_axis(c, c.dilation)),
        "groups": ("i32", c.groups),
        "data_format": _format(c),
    }
    if op.endswith("transpose"):
        size = [] if c.output_size is None else _per_axis(c, c.output_size)
        extra = _per_axis(c, c.output_padding, 0)
        given["output_padding"] = "i32[]", extra if any(extra) else []
        if _axes(c) == 3:
            given |= {
                "output_size": ("i32[]", size),
                "data_format": ("str", "NHWC" if _is_last(c) else "NCHW"),
            }
        else:
            operands.append(e.ints(size))
    elif op == "conv2d" and c.groups > 1 and weight.sample.shape[1] == 1:
        op = "depthwise_conv2d"
    y = _windowed(e, c, op, operands, given)
    if c.bias is None:
        return y
    count = c.bias.sample.size
    shape = [1] * (y.rank - 1) + [count] if _is_last(c) else [1, count] + [1] * _axes(c)
    return e.call("add", y, e.call("reshape", c.bias, shape))


def _output_size(e: Emitter, c: Call) -> list[Any]:
    first = 1 if _is_last(c) else 2
    sizes = listed(c.output_size, _axes(c))
    return _per_axis(c, [e.size(c.x, first + i) if n is None else n for i, n in enumerate(sizes)])


@rule("avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d")
@rule("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d")
@rule("adaptive_max_pool1d adaptive_max_pool2d")
def pool(e: Emitter, c: Call) -> Any:
    is_adaptive, is_max = c.function.startswith("adaptive"), "max" in c.function
    window = _output_size(e, c) if is_adaptive else _per_axis(c, c.kernel_size)
    given: dict[str, Any] = {"global_pooling": ("bool", False), "adaptive": ("bool", is_adaptive)}
    if is_adaptive:
        given |= {"strides": ("i32[]", [1] * len(window)), "paddings": ("i32[]", [0] * len(window))}
        given |= {"padding_algorithm": ("str", "EXPLICIT"), "ceil_mode": ("bool", False)}
    else:
        strides = window if c.stride is None else _per_axis(c, c.stride)
        given |= {"strides": ("i32[]", strides), **_padding(c), "ceil_mode": ("bool", c.ceil_mode)}
    spatial = [FREE if values_in(n) else n for n in window] if is_adaptive else None
    if is_max and (c.return_mask or is_adaptive):
        is_plain = (
            given.pop("padding_algorithm")[1] == "EXPLICIT" and len(given["paddings"][1]) == 2
        )
        if not is_plain or _axes(c) == 3 or _is_last(c):
            raise Unsupported("with return_mask and this padding or layout")
        given["kernel_size"] = "i32[]", window
        return _windowed(e, c, "max_pool2d_with_index", [], given, spatial)
    given["exclusive"] = "bool", is_max or is_adaptive or c.exclusive
    given |= {"data_format": _format(c), "pooling_type": ("str", "max" if is_max else "avg")}
    if _axes(c) == 3:
        return _windowed(e, c, "pool3d", [], {"kernel_size": ("i32[]", window), **given}, spatial)
    return _windowed(e, c, "pool2d", [e.ints(window)], given, spatial)


@rule("max_unpool2d")
def unpool(e: Emitter, c: Call) -> Value:
    window, padding = listed(c.kernel_size, 2), listed(c.padding, 2)
    strides = window if c.stride is None else listed(c.stride, 2)
    if c.output_size is not None:
        size = c.output_size if isinstance(c.output_size, Value) else c.output_size[-2:]
    else:
        lengths = [e.tensor(e.size(c.x, axis), "int64") for axis in (2, 3)]
        size = [
            e.call("add", e.call("multiply", n, stride), length - stride - 2 * width)
            for n, length, stride, width in zip(lengths, window, strides, padding, strict=True)
        ]
    given = attributes(
        ksize=("i32[]", window),
        strides=("i32[]", strides),
        padding=("i32[]", padding),
        data_format=("str", "NCHW"),
    )
    return e.op("unpool", [c.x, e.cast(c.indices, "int32"), e.ints(size)], given, c.result)


@rule("nn.functional.unfold")
def unfold(e: Emitter, c: Call) -> Value:
    pairs = {
        name: ("i32[]", listed(getattr(c, name), 2))
        for name in ("kernel_sizes", "strides", "dilations")
    }
    paddings = listed(c.paddings, 2)
    given = attributes(**pairs, paddings=("i32[]", paddings * (4 // len(paddings))))
    return e.op("unfold", [c.x], given, c.result)


@rule("deform_conv2d")
def deformable_convolution(e: Emitter, c: Call) -> Value:
    given = attributes(
        **{
            f"{name}s": ("i32[]", listed(getattr(c, name), 2))
            for name in ("stride", "padding", "dilation")
        },
        deformable_groups=("i32", c.deformable_groups),
        groups=("i32", c.groups),
        im2col_step=("i32", 1),
    )
    y = e.op("deformable_conv", [c.x, c.offset, c.weight, c.mask], given, c.result)
    return y if c.bias is None else e.call("add", y, e.call("reshape", c.bias, [1, -1, 1, 1]))
