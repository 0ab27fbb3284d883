"""Counts the multiply-adds of a network, from one run of it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C, nn
from oarlock.autograd import no_grad
from oarlock.hapi.model_summary import evaluating, example_of, shapes_of, table

_Counter = Callable[[Any, Any, Any], None]


def _count_convolution(layer: Any, inputs: Any, output: Any) -> None:
    kernel = math.prod(layer.weight.shape[2:])
    terms = layer._in_channels // layer._groups * kernel + (layer.bias is not None)
    layer.total_ops += output.size * terms


def _count_linear(layer: Any, inputs: Any, output: Any) -> None:
    layer.total_ops += output.size * layer.weight.shape[0]


def _count_adaptive_pool(layer: Any, inputs: Any, output: Any) -> None:
    window = math.prod(old // new for old, new in zip(inputs[0].shape, output.shape, strict=True))
    layer.total_ops += output.size * (window + 1)


def _per_output(count: int) -> _Counter:
    def add(layer: Any, inputs: Any, output: Any) -> None:
        layer.total_ops += count * output.size

    return add


register_hooks: dict[type, _Counter] = {
    **dict.fromkeys((nn.Conv1D, nn.Conv2D, nn.Conv3D), _count_convolution),
    **dict.fromkeys(
        (nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose), _count_convolution
    ),
    **dict.fromkeys((nn.BatchNorm, nn.BatchNorm2D), _per_output(2)),
    **dict.fromkeys((nn.LeakyReLU, nn.AvgPool1D, nn.AvgPool2D, nn.AvgPool3D), _per_output(1)),
    **dict.fromkeys((nn.ReLU, nn.ReLU6, nn.Dropout), _per_output(0)),
    **dict.fromkeys(
        (nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D), _count_adaptive_pool
    ),
    nn.Linear: _count_linear,
}


def flops(
    net: nn.Layer,
    input_size: Sequence[int],
    custom_ops: dict[type, _Counter] | None = None,
    print_detail: bool = False,
) -> int:
    """Runs ``net`` on one input of this shape, and prints and returns its multiply-adds.

    Only layers without sublayers count. ``custom_ops`` maps a layer's class to a function of the
    layer, its inputs and its output, which adds to ``layer.total_ops``.
    """
    if not isinstance(net, nn.Layer):
        raise TypeError(f"flops: net must be a Layer, not {type(net).__name__}")
    counters = {**register_hooks, **(custom_ops or {})}
    leaves = [layer for layer in net.sublayers(include_self=True) if not layer.sublayers()]
    for kind in dict.fromkeys(type(layer) for layer in leaves if type(layer) not in counters):
        print(f"{kind.__name__} has no rule in custom_ops, and counts as nothing")
    shapes: dict[Any, tuple[Any, Any]] = {}

    def note(layer: Any, inputs: Any, output: Any) -> None:
        shapes[layer] = shapes_of(inputs), shapes_of(output)
        if type(layer) in counters:
            counters[type(layer)](layer, inputs, output)

    with contextlib.ExitStack() as cleanup, evaluating(net), no_grad():
        for layer in leaves:
            layer.total_ops = _C.zeros([1], "int64")
            cleanup.callback(delattr, layer, "total_ops")
            cleanup.callback(layer.register_forward_post_hook(note).remove)
        net(example_of("flops", input_size, None))
        counts = {x: (sum(p.size for p in x.parameters()), int(x.total_ops)) for x in shapes}
    if print_detail:
        rows = [[x.full_name(), *map(str, (*shapes[x], *counts[x]))] for x in shapes]
        print(table([["Layer", "Input Shape", "Output Shape", "Params", "Flops"], *rows]))
    parameters, total = (sum(pair[at] for pair in counts.values()) for at in (0, 1))
    print(f"Total Flops: {total}     Total Params: {parameters}")
    return total
