"""Scientists' problems, each written once for Oarlock, PyTorch and JAX.

A problem gives its arrays, and a function of them that returns a loss and its gradients.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

Array = Any
Problem = tuple[list[np.ndarray], Callable[..., Any]]


def weights(rng: np.random.Generator, *widths: int) -> list[np.ndarray]:
    shapes = [shape for i, o in pairwise(widths) for shape in ((i, o), (o,))]
    return [(rng.normal(size=shape) / shape[0] ** 0.5).astype("float32") for shape in shapes]


def mlp(X: Any, layers: Any, x: Array) -> Array:
    for at in range(0, len(layers) - 2, 2):
        x = X.np.tanh(x @ layers[at] + layers[at + 1])
    return x @ layers[-2] + layers[-1]


def laplacian(dimensions: int, X: Any, rng: np.random.Generator) -> Problem:
    """A physics-informed loss on 256 points, through three hidden layers of 64."""

    def loss(layers: Any, points: Array) -> Array:
        values = X.vmap(X.laplacian(lambda x: mlp(X, layers, x).sum()))(points)
        return ((values - 1) ** 2).mean()

    points = rng.normal(size=(256, dimensions)).astype("float32")
    return [points, *weights(rng, dimensions, 64, 64, 64, 1)], (
        lambda points, *layers: X.value_and_grad(loss)(layers, points)
    )


def solves(order: int, X: Any, rng: np.random.Generator) -> Problem:
    """5,000 systems of that order."""
    matrices = rng.normal(size=(5000, order, order)) + order * np.eye(order)
    arrays = [x.astype("float32") for x in (matrices, rng.normal(size=(5000, order, 1)))]
    both = X.value_and_grad(lambda system: (X.np.linalg.solve(*system) ** 2).sum())
    return arrays, lambda *system: both(system)


def per_sample(X: Any, rng: np.random.Generator) -> Problem:
    """The gradient of each of 128 samples, through two hidden layers of 128."""
    each = X.vmap(X.value_and_grad(lambda layers, x: (mlp(X, layers, x) ** 2).sum()), (None, 0))
    samples = rng.normal(size=(128, 32)).astype("float32")
    return [samples, *weights(rng, 32, 128, 128, 10)], lambda x, *layers: each(layers, x)


def gaussian_process(count: int, X: Any, rng: np.random.Generator) -> Problem:
    """The likelihood of that many points in float64, by three length scales, a gain and noise."""

    def loss(logs: Any, x: Array, y: Array, identity: Array) -> Array:
        scaled = x * X.np.exp(-logs[0])
        norms = (scaled * scaled).sum(1)
        squares = norms[:, None] + norms[None, :] - 2 * scaled @ scaled.T
        factor = X.np.linalg.cholesky(
            X.np.exp(logs[1] - squares / 2) + X.np.exp(logs[2]) * identity
        )
        whitened = X.solve_lower(factor, y)
        return (whitened * whitened).sum() / 2 + X.np.log(X.np.diagonal(factor)).sum()

    data = [rng.normal(size=(count, 3)), rng.normal(size=(count, 1)), np.eye(count)]
    return [np.zeros(3), np.zeros(()), np.full((), -2.0), *data], (
        lambda *arrays: X.value_and_grad(loss)(arrays[:3], *arrays[3:])
    )


def spectral(X: Any, rng: np.random.Generator) -> Problem:
    """A Fourier layer on 8 fields of 64 x 64 with 32 channels, which keeps 12 x 12 modes."""

    def loss(arrays: Any) -> Array:
        x, real, imaginary = arrays
        low = X.np.fft.rfft2(x)[:, :, :12, :12]
        mixed = X.np.einsum("bixy,ioxy->boxy", low, real + 1j * imaginary)
        return (X.np.fft.irfft2(mixed, (64, 64)) ** 2).mean()

    shapes = (8, 32, 64, 64), (32, 32, 12, 12), (32, 32, 12, 12)
    arrays = [rng.normal(size=shape).astype("float32") for shape in shapes]
    return arrays, lambda *arrays: X.value_and_grad(loss)(arrays)


PROBLEMS = {
    **{f"lap{count}": partial(laplacian, count) for count in (10, 30, 100)},
    **{f"solve{order}": partial(solves, order) for order in (3, 8)},
    "samples": per_sample,
    **{f"gp{count}": partial(gaussian_process, count) for count in (200, 700)},
    "spectral": spectral,
}
