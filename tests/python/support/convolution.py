"""Checks a convolution of one geometry, and both its gradients, against NumPy."""

import numpy as np

import oarlock as paddle
from oarlock.nn import functional as F
from op_table.rows.nn.windows import convolve
from op_table.samples import assert_close


def gradients(x, weight, g, stride, padding, dilation, groups):
    """Those of x and the weight, one tap and group at a time."""
    ends = np.reshape(padding, (-1, 2))
    padded = np.pad(x, [(0, 0), (0, 0), *ends])
    x_grad, weight_grad = np.zeros_like(padded), np.zeros_like(weight)
    for tap in np.ndindex(weight.shape[2:]):
        spans = zip(tap, dilation, stride, g.shape[2:], strict=True)
        read = (..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, s, n in spans))
        tensors = padded[read], x_grad[read], g
        filters = weight[(..., *tap)], weight_grad[(..., *tap)]
        parts = [np.split(t, groups, 1) for t in tensors] + [np.split(w, groups) for w in filters]
        for x_part, x_grad_part, g_part, w_part, w_grad_part in zip(*parts, strict=True):
            others = [0, *range(2, x.ndim)]
            w_grad_part += np.tensordot(g_part, x_part, (others, others))
            x_grad_part += np.moveaxis(np.tensordot(g_part, w_part, (1, 0)), -1, 1)
    inside = (slice(end[0], end[0] + size) for end, size in zip(ends, x.shape[2:], strict=True))
    return x_grad[(..., *inside)], weight_grad


def check_geometry(x_shape, weight_shape, stride, padding, dilation, dtype="float32"):
    rng = np.random.default_rng(0)
    settings = stride, padding, dilation, x_shape[1] // weight_shape[1]
    arrays = [rng.uniform(-1, 1, shape) for shape in (x_shape, weight_shape, weight_shape[:1])]
    tensors = [paddle.to_tensor(array.astype(dtype), stop_gradient=False) for array in arrays]
    y = (F.conv1d, F.conv2d, F.conv3d)[len(x_shape) - 3](*tensors, *settings)
    g = rng.uniform(-1, 1, tuple(y.shape))
    results = [y, *paddle.grad(y, tensors[:2], paddle.to_tensor(g.astype(dtype)))]
    expected = [convolve(*arrays, *settings), *gradients(*arrays[:2], g, *settings)]
    for name, got, want in zip(("y", "x_grad", "weight_grad"), results, expected, strict=True):
        assert_close(got.numpy(), want, dtype, f"{name} of {x_shape} {weight_shape} {settings}")
