"""What a spoilt call must give, where NumPy can say."""

import math

import numpy as np

from op_table import checks

from . import MOST_STORED, T, map_tensors


def _shifted(function):
    """NumPy holds offsets in C ints. Beyond the longest axis, all are alike."""

    def shifted(x, offset, *axes):
        if max(x.shape) > MOST_STORED:
            return None
        return function(x, max(-max(x.shape), min(offset, max(x.shape))), *axes)

    return shifted


def _along(function):
    def reduce(x, axis=None, keepdim=False):
        axis = tuple(axis) or None if isinstance(axis, list | tuple) else axis
        return function(x, axis=axis, keepdims=keepdim)

    return reduce


def _roll(x, shifts, axis=None):
    if axis is None:
        return np.roll(x, shifts % x.size)
    for shift, at in zip(np.array(shifts, object, ndmin=1), np.ravel(axis), strict=True):
        x = np.roll(x, shift % x.shape[at], at)
    return x


def _slice(x, axes, starts, ends, strides=None):
    key = [slice(None)] * x.ndim
    for axis, *parts in zip(axes, starts, ends, strides or [1] * len(axes), strict=True):
        key[axis] = slice(*parts)
    return x[tuple(key)]


def _arange(start=0, end=None, step=1, dtype=None):
    return np.array(range(0, start, step) if end is None else range(start, end, step))


# These follow every argument, whereas a row's reference knows only its own.
REFERENCES = {
    "Tensor.__getitem__": lambda x, key: x[key],
    "arange": _arange,
    "argmax": _along(np.argmax),
    "argmin": _along(np.argmin),
    "concat": lambda x, axis=0: np.concatenate(x, axis),
    "cumsum": lambda x, axis=None: np.cumsum(x, axis) if x.ndim or axis is None else x,
    "diagonal": lambda x, offset=0, axis1=0, axis2=1: _shifted(np.diagonal)(
        x, offset, axis1, axis2
    ),
    "diff": lambda x, n=1, axis=-1: np.diff(x, n, axis) if n < 999 else None,
    "eye": lambda num_rows, num_columns=None, dtype=None: np.eye(num_rows, num_columns),
    "flip": lambda x, axis: np.flip(x, axis),
    "index_select": lambda x, index, axis=0: np.take(x, index.ravel(), axis),
    "moveaxis": lambda x, source, destination: np.moveaxis(x, source, destination),
    "repeat_interleave": lambda x, repeats, axis=None: np.repeat(x, repeats, axis),
    "roll": _roll,
    "rot90": lambda x, k=1, axes=(0, 1): np.rot90(x, k, axes),
    "slice": _slice,
    "sort": lambda x, axis=-1: np.sort(x, axis),
    "stack": lambda x, axis=0: np.stack(x, axis),
    "strided_slice": _slice,
    "swapaxes": np.swapaxes,
    "tile": lambda x, repeat_times: np.tile(x, repeat_times),
    "trace": lambda x, offset=0, axis1=0, axis2=1: _shifted(np.trace)(x, offset, axis1, axis2),
    "transpose": lambda x, perm: np.transpose(x, perm),
    "tril": lambda x, diagonal=0: _shifted(np.tril)(x, diagonal),
    "triu": lambda x, diagonal=0: _shifted(np.triu)(x, diagonal),
    **{name: _along(getattr(np, name)) for name in ("sum", "mean", "max", "min", "all", "any")},
}


def _is_moderate(x, op):
    """Sums of huge floats overflow or cancel, by an order and a precision that are left open."""
    values = np.abs(np.array(x.values, complex))
    is_exact = "int" in x.dtype and op != "mean"  # NumPy sums that in floats.
    return is_exact or not (np.isfinite(values) & (values > 1e4)).any()


def is_comparable(made, outputs):
    return (
        # These show memory that is not set, or that lies around their operand.
        not made.name.removeprefix("Tensor.").startswith(("empty", "new_empty", "as_strided"))
        and made.name != "Tensor.set_"
        and all(x.count <= MOST_STORED and x.layout != "row_sparse" for x in made.tensors)
        and all(_is_moderate(x, made.op) for x in made.tensors)
        and all(y.is_dense() and math.prod(n or 1 for n in y.shape) <= MOST_STORED for y in outputs)
    )


def expected_of(made):
    """A list of arrays, or None."""
    args, kwargs = map_tensors(T.array, (made.args, made.kwargs))
    try:
        if made.name in REFERENCES:
            answer = REFERENCES[made.name](*args, **kwargs)
            return None if answer is None else checks.as_list(answer)
        if made.row is not None:
            return checks.as_list(made.row.reference(*(x.array() for x in made.tensors)))
    except Exception:  # The reference does not take this call.
        pass
    return None
