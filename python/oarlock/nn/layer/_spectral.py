"""Estimating a weight's largest singular value."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor


def as_matrix(weight: Tensor, axis: int) -> Tensor:
    """With a row for each index of ``axis``."""
    return weight.moveaxis(axis, 0).reshape([weight.shape[axis], -1])


def power_iteration(
    matrix: Tensor, u: Tensor, v: Tensor, steps: int, eps: float
) -> tuple[Tensor, Tensor]:
    """Better estimates of the first left and right singular vectors, outside the graph."""
    matrix = matrix.detach()
    for _ in range(steps):
        v = _C.normalize(u @ matrix, axis=0, epsilon=eps)
        u = _C.normalize(matrix @ v, axis=0, epsilon=eps)
    return u, v


def singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    return (u * (matrix @ v)).sum()
