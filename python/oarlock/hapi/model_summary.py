"""A table of a network's layers, from one run of it."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._nests import as_optional_list, map_to_plain, tensors_in
from oarlock.autograd import no_grad
from oarlock.nn import Layer, LayerList, Sequential
from oarlock.static import InputSpec
from oarlock.tensor._conversion import NUMPY_DTYPES


@contextlib.contextmanager
def evaluating(network: Layer) -> Iterator[None]:
    """Puts the network in eval mode, and afterwards each layer back in the mode that it had."""
    modes = [(layer, layer.training) for layer in network.sublayers(include_self=True)]
    network.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            layer.training = training


def example_of(caller: str, size: Any, dtype: Any) -> Any:
    """Tensors for a shape, an ``InputSpec``, or nested lists of those. A free size becomes 1."""
    if isinstance(size, InputSpec):
        return example_of(caller, size.shape, dtype or size.dtype)
    sizes = as_optional_list(size)
    if not all(n is None or isinstance(n, numbers.Integral) for n in sizes):
        if not isinstance(size, list | tuple):
            raise ValueError(f"{caller}: {quote(size)} is no shape")
        dtypes = dtype if isinstance(dtype, list | tuple) else [dtype] * len(sizes)
        if len(dtypes) != len(sizes):
            raise ValueError(f"{caller}: there are {len(dtypes)} dtypes for {len(sizes)} inputs")
        return [example_of(caller, *pair) for pair in zip(sizes, dtypes, strict=True)]
    shape = [1 if n in (None, -1) else n for n in sizes]
    if any(n < 1 for n in shape):
        raise ValueError(f"{caller}: sizes must be positive, or None or -1 for any; got {size}")
    dtype = dtype[0] if isinstance(dtype, list | tuple) else dtype
    return _C.full(shape, 0.5).astype(dtype or _C.get_default_dtype())


def shapes_of(nest: Any) -> Any:
    return map_to_plain(lambda x: list(x.shape) if isinstance(x, Tensor) else [], nest)


def _megabytes(nest: Any) -> float:
    tensors = tensors_in(nest, Mapping)
    return sum(x.size * NUMPY_DTYPES[x.dtype].itemsize for x in tensors) / 2**20


class _Row(NamedTuple):
    name: str
    inputs: str
    outputs: str
    parameters: list[Any]
    output_megabytes: float


def _observe(net: Layer, arguments: list[Any]) -> list[_Row]:
    rows: dict[int, _Row] = {}

    def note(layer: Layer, inputs: Any, outputs: Any) -> None:
        if layer is net and rows:
            return
        number = layer.full_name().rpartition("_")[2]
        name = f"{type(layer).__name__}-{int(number) + 1 if number.isdigit() else len(rows) + 1}"
        shapes = str(shapes_of(inputs)), str(shapes_of(outputs))
        # A layer such as LSTM reads the weights of its sublayers without calling them.
        delegates = any(id(sublayer) in rows for sublayer in layer.sublayers())
        own = layer.parameters(include_sublayers=not delegates)
        rows[id(layer)] = _Row(name, *shapes, own, _megabytes(outputs))

    with contextlib.ExitStack() as cleanup, evaluating(net), no_grad():
        for layer in net.sublayers(include_self=True):
            # LSTM and its kin are lists too, but have a forward of their own.
            if type(layer).forward not in (Sequential.forward, LayerList.forward):
                cleanup.callback(layer.register_forward_post_hook(note).remove)
        net(*arguments)
    return list(rows.values())


def table(cells: list[list[str]], *notes: list[str]) -> str:
    widths = [max(map(len, column)) + 4 for column in zip(*cells, strict=True)]
    head, *body = ("".join(map(str.center, line, widths)).rstrip() for line in cells)
    thin, thick = "-" * sum(widths), "=" * sum(widths)
    footer = [line for group in notes for line in (*group, thin)]
    return "\n".join([thin, head, thick, *body, thick, *footer])


def summary(
    net: Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Runs ``net`` once, prints its sublayers, and returns the counts of their parameters.

    ``input_size`` is a shape or an ``InputSpec``, or a list with one for each argument. Without it,
    ``input`` is passed as the only argument. As in Paddle, only sublayers that ran are counted.
    """
    if input_size is None and input is None:
        raise ValueError("summary: give input_size or input")
    arguments = (
        as_optional_list(example_of("summary", input_size, dtypes)) if input is None else [input]
    )
    rows = _observe(net, arguments)
    parameters = [parameter for row in rows for parameter in row.parameters]
    total = sum(parameter.size for parameter in parameters)
    trainable = sum(parameter.size for parameter in parameters if not parameter.stop_gradient)
    counts = {"Total": total, "Trainable": trainable, "Non-trainable": total - trainable}
    sizes = {
        "Input size": _megabytes(arguments),
        "Forward/backward pass size": 2 * sum(row.output_megabytes for row in rows),
        "Params size": _megabytes(parameters),
    }
    sizes["Estimated Total Size"] = sum(sizes.values())
    count_lines = [f"{kind} params: {count:,}" for kind, count in counts.items()]
    cells = [["Layer (type)", "Input Shape", "Output Shape", "Param #"]]
    cells += [[*row[:3], f"{sum(p.size for p in row.parameters):,}"] for row in rows]
    print(table(cells, count_lines, [f"{kind} (MB): {size:.2f}" for kind, size in sizes.items()]))
    return {"total_params": total, "trainable_params": trainable}
