"""Random matrices with chosen spectra, and checks in units of a dtype's precision."""

import numpy as np
import pytest

import oarlock

DTYPES = ("float32", "float64", "complex64", "complex128")
each_dtype = pytest.mark.parametrize("dtype", DTYPES)


def adjoint(x):
    return x.swapaxes(-2, -1).conj()


def normal(shape, dtype="float64", seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def basis(rows, columns, dtype, seed):
    return np.linalg.qr(normal((rows, columns), np.result_type(dtype, "float64").name, seed))[0]


def with_singular_values(rows, columns, values, dtype="float64"):
    u, v = basis(rows, len(values), dtype, 1), basis(columns, len(values), dtype, 2)
    return (u * values @ adjoint(v)).astype(dtype)


def with_eigenvalues(values, dtype="float64"):
    v = basis(len(values), len(values), dtype, 3)
    return (v * values @ adjoint(v)).astype(dtype)


def graded(count, dtype):
    """Values from 1 down to a hundred rounding errors."""
    return np.geomspace(1, 100 * np.finfo(dtype).eps, count)


def run(function, *arrays, **options):
    results = function(*map(oarlock.to_tensor, arrays), **options)
    return [y.numpy() for y in results] if isinstance(results, tuple) else results.numpy()


def gradient(loss, array):
    x = oarlock.to_tensor(array, stop_gradient=False)
    return oarlock.grad(loss(x), x)[0].numpy()


def assert_near(got, want, dtype, scale=1, roundings=50):
    assert got.shape == np.shape(want)
    assert abs(got - want).max(initial=0) <= roundings * np.finfo(dtype).eps * scale
