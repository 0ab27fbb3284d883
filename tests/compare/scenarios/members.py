"""Tensor's protocol, printing, and PyTorch's call forms for shapes and indices."""

import numpy as np
import paddle

from . import constant, leaf, sample


def _matrix():
    return constant(np.arange(6).reshape(2, 3))


def printing():
    values = sample(3, 9) * 20
    try:
        for options in [(8, 1000, 3, False, 80), (2, 10, 1, False, 40), (3, 10, 2, True, 50)]:
            paddle.set_printoptions(*options)
            for dtype in ("float32", "int64", "complex64"):
                yield f"{options[0]} {dtype}", str(paddle.to_tensor(values.astype(dtype)))
    finally:
        paddle.set_printoptions(8, 1000, 3, False, 80)


def limits():
    yield "floats", [repr(paddle.finfo(name)) for name in ("float16", "bfloat16", "float64")]
    yield "integers", [repr(paddle.iinfo(name)) for name in ("uint8", "int64")]


def by_dim():
    x, at = _matrix(), constant([[0, 1, 0]], "int64")
    yield "scatter", (x.scatter(0, at, value=7.0), x.scatter(0, at, x + 1, reduce="multiply"))
    yield "index_add", paddle.index_add(x, 0, at[0, :1], x[1:], alpha=2)
    yield "in place", x.clone().index_add_(dim=0, index=at[0, :1], source=x[1:])
    yield "swaps", (x.permute(1, 0), x.swapdims(0, 1), x.swapaxes(axis0=0, axis1=1), x.mT)
    yield "sizes", (x.repeat(1, 2), x.new_zeros(1, 2), x.unflatten(dim=1, sizes=[-1, 1]))
    yield "mask", paddle.index_put(x, [x > 2], constant(0))
    yield (
        "long indices",
        paddle.put_along_axis(x, constant([[0, 1, 0, 1]], "int64"), constant(9), 1),
    )
    yield "negative", paddle.put_along_axis(x, constant([[-1]], "int64"), constant(9), 1)


def memory():
    x, other = _matrix(), constant([9, 9])
    yield "facts", (x[1].offset, x.stride(), x._numel(), str(x.device), x.layout, x._md5sum())
    x._share_buffer_to(other)
    yield "shared", (other.clone(), other._is_shared_buffer_with(x))
    x._clear_data()
    yield "cleared", x._is_initialized()
    yield "cleared shape", list(x.shape)


def starting_gradients():
    x = leaf([1, 2])
    yield "grad", paddle.grad(x.sum(), x, constant([3]))[0]
    paddle.autograd.backward([x.sum()], [constant([3])])
    yield "backward", x.grad
