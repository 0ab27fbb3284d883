"""What a program can tell about the memory of a function's results, on either framework."""

import numpy as np

from .samples import channels_last, dtype_of, row_major, to_array, transposed


def computed(P, array, dtype):
    """A kernel's result: row-major on Paddle, but only logically so on Oarlock."""
    view = (channels_last if array.ndim > 3 else transposed)(P, array, dtype)
    return P.logical_and(view, view) if dtype == "bool" else P.add(view, P.zeros([], dtype))


OPERANDS = (row_major, transposed, computed)


def tensors_in(result):
    if isinstance(result, list | tuple):
        return [tensor for part in result for tensor in tensors_in(part)]
    return [result]


def steps(x):
    """The strides that matter."""
    return [stride for stride, size in zip(x.strides, x.shape, strict=True) if size > 1]


def overwrite(P, x):
    """Gives every element another value, through a write that keeps the memory."""
    changed = P.to_tensor(np.asarray(to_array(x) == 0)).astype(dtype_of(x))
    if x.ndim == 0:
        x.fill_(changed.item())
    else:
        x[...] = changed


def reached_by_write(P, target, tensors):
    before = [to_array(x) for x in tensors]
    with P.no_grad():
        overwrite(P, target)
    return [
        not np.array_equal(to_array(x), old, equal_nan=True)
        for x, old in zip(tensors, before, strict=True)
    ]


def describe(P, inputs, result):
    """Labels and values. It writes to the inputs and the results."""
    outputs = [y for y in tensors_in(result) if 0 not in y.shape]
    inputs = [x for x in inputs if 0 not in x.shape]
    yield "identity", [[y is x for x in inputs] for y in outputs]
    yield "strides", [(y.is_contiguous(), steps(y)) for y in outputs]
    flat = [y.flatten() for y in outputs]
    yield "sharing", [reached_by_write(P, x, outputs + flat) for x in inputs]
    yield "flat write", [reached_by_write(P, y, outputs + inputs) for y in flat]
