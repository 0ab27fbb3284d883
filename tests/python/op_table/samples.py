"""Sample arrays for rows, their way into and out of tensors, and how results are compared.

Arrays that stand for floating-point tensors are held in float64 or complex128, rounded to values
that the tensor's dtype represents exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from . import COMPLEX, FLOAT, real_part

# Relative to the largest expected magnitude; about two units in the last place for 16 bits.
TOLERANCE = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 1e-5, "float64": 1e-12}


class Sample(NamedTuple):
    array: np.ndarray
    dtype: str
    grad: bool = False


def bfloat16_values(bits):
    return (bits.astype("uint32") << np.uint32(16)).view("float32")


def rounded(array, dtype):
    """The values that a tensor of `dtype` would hold."""
    array = np.asarray(array)
    if dtype == "bfloat16":
        bits = array.astype("float32").reshape(-1).view("uint32")
        narrow = bfloat16_values((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).reshape(array.shape)
    else:
        with np.errstate(all="ignore"):
            narrow = array.astype(dtype)
    return narrow.astype(
        "complex128" if dtype in COMPLEX else "float64" if dtype in FLOAT else dtype
    )


def uniform(rng, shape, dtype, low=-1, high=1):
    if dtype in FLOAT:
        return rounded(rng.uniform(low, high, shape), dtype)
    if dtype in COMPLEX:
        return rounded(rng.uniform(low, high, shape) + 1j * rng.uniform(-1, 1, shape), dtype)
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = (min(max(end, least), most) for end in (math.ceil(low), math.floor(high)))
    return rounded(rng.integers(min(low, high), high + 1, shape), dtype)


def draw(row, dtype, shapes=None):
    """A sample for each input of `row`, the same on every call. `shapes` is an entry of `also`."""
    rng = np.random.default_rng(0)
    if shapes is None:
        shapes = [spec.shape for spec in row.inputs]
    elif isinstance(shapes, tuple):
        shapes = [shapes] * len(row.inputs)
    samples = []
    for spec, shape in zip(row.inputs, shapes, strict=True):
        own = spec.dtype or dtype
        if spec.values is None:
            array = uniform(rng, shape, own, spec.low, spec.high)
        else:
            array = rounded(spec.values, own)
        samples.append(Sample(array, own, spec.grad and own in FLOAT | COMPLEX))
    return samples


def dtype_of(tensor):
    return str(tensor.dtype).rpartition(".")[2]


def to_tensor(P, array, dtype):
    if dtype == "bfloat16":
        return P.to_tensor(np.array(array, "float32", order="C")).astype(dtype)
    return P.to_tensor(np.array(array, dtype, order="C"))


def to_array(tensor):
    array, dtype = tensor.numpy(), dtype_of(tensor)
    return rounded(bfloat16_values(array) if dtype == "bfloat16" else array, dtype)


def row_major(P, array, dtype):
    return to_tensor(P, array, dtype)


def permuted(P, array, dtype, order):
    return to_tensor(P, array.transpose(order), dtype).transpose(np.argsort(order).tolist())


def transposed(P, array, dtype):
    return permuted(P, array, dtype, list(range(array.ndim))[::-1])


def channels_last(P, array, dtype):
    axes = list(range(array.ndim))
    return permuted(P, array, dtype, axes[:1] + axes[2:] + axes[1:2])


def stepped(P, array, dtype):
    """Every other element of a buffer whose gaps spoil any result that reads them."""
    gap = np.nan if dtype in FLOAT | COMPLEX else 99
    buffer = np.full((*array.shape[:-1], 2 * array.shape[-1] + 1), gap, array.dtype)
    buffer[..., 1::2] = array
    return to_tensor(P, buffer, dtype)[..., 1::2]


def backwards(P, array, dtype):
    key = (slice(None, None, -1),) * array.ndim
    return to_tensor(P, array[key], dtype)[key]


def broadcast(P, array, dtype):
    """Stride 0 along each axis on which `array` is constant."""
    core = array
    for axis in range(array.ndim):
        first = core.take([0], axis)
        core = first if (core == first).all() else core
    repeat = P._C.broadcast_view if P.__name__ == "oarlock" else P.expand
    return repeat(to_tensor(P, core, dtype), list(array.shape))


LAYOUTS = (transposed, channels_last, stepped, backwards, broadcast)


def place(P, sample, layout=row_major, grad=False):
    """A leaf tensor that holds `sample` in the given layout."""
    has_layout = sample.array.ndim and sample.array.size
    tensor = (layout if has_layout else row_major)(P, sample.array, sample.dtype).detach()
    tensor.stop_gradient = not (grad and sample.grad)
    return tensor


def assert_close(got, want, dtype, what):
    """Exact for bools and integers; otherwise to the precision of `dtype`."""
    assert got.shape == want.shape, f"{what}: shape {got.shape}, expected {want.shape}"
    if np.array_equal(got, want):
        return
    tolerance = TOLERANCE.get(real_part(dtype))
    if tolerance is None:
        np.testing.assert_array_equal(got, want, err_msg=what)
    else:
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale, err_msg=what)
