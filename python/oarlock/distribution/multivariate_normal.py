"""The normal distribution of vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import like, parameter
from oarlock.distribution.distribution import Distribution


def _factor_from_precision(precision: Tensor) -> Tensor:
    """Reversing both axes turns the factor into an upper triangular u, with precision = u u^T."""
    upper = _C.cholesky(precision.flip([-2, -1])).flip([-2, -1])
    identity = _C.eye(upper.shape[-1], dtype=upper.dtype)
    return _C.triangular_solve(upper, identity, upper=True, transpose=True)


class MultivariateNormal(Distribution):
    """Over vectors with the mean ``loc``.

    The spread is one of a covariance matrix, its inverse, and its lower Cholesky factor.
    """

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        given = [m for m in (covariance_matrix, precision_matrix, scale_tril) if m is not None]
        if len(given) != 1:
            raise ValueError(
                "MultivariateNormal: give exactly one of covariance_matrix, precision_matrix and "
                "scale_tril"
            )
        loc = parameter("MultivariateNormal", loc)
        matrix = like(given[0], loc)
        if matrix.ndim < 2 or matrix.shape[-2] != matrix.shape[-1]:
            raise ValueError(f"MultivariateNormal: a matrix of shape {matrix.shape} is not square")
        try:
            shape = np.broadcast_shapes(tuple(loc.shape), tuple(matrix.shape[:-1]))
        except ValueError:
            shape = None
        if shape is None or shape[-1] != matrix.shape[-1]:
            raise ValueError(
                f"MultivariateNormal: a mean of shape {loc.shape} does not go with a matrix of "
                f"shape {matrix.shape}"
            )
        self.loc = loc.expand(shape)
        self.covariance_matrix = self.precision_matrix = self.scale_tril = None
        whole = matrix.expand([*shape, shape[-1]])
        # The factor keeps its own batch, so that a lone matrix is factored and read once.
        if covariance_matrix is not None:
            self.covariance_matrix, self._factor = whole, _C.cholesky(matrix)
        elif precision_matrix is not None:
            self.precision_matrix, self._factor = whole, _factor_from_precision(matrix)
        else:
            self.scale_tril, self._factor = whole, _C.tril(matrix)
        super().__init__(shape[:-1], shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1).expand(self.loc.shape)

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        noise = _C.randn(self._extend_shape(shape), self.loc.dtype)
        return self.loc + _C.matmul(noise.unsqueeze(-2), self._factor, transpose_y=True).squeeze(-2)

    def log_prob(self, value: Tensor) -> Tensor:
        offset = like(value, self.loc) - self.loc
        return -0.5 * self._whitened_squares(offset.unsqueeze(-1)) - self._log_normalizer()

    def entropy(self) -> Tensor:
        nats = self._log_normalizer() + 0.5 * self.event_shape[0]
        return _C.broadcast_to(nats, self.batch_shape)

    def kl_divergence(self, other: Distribution) -> Tensor:
        if not isinstance(other, MultivariateNormal):
            return super().kl_divergence(other)
        if self.event_shape != other.event_shape:
            raise ValueError(
                f"kl_divergence: the events have the shapes {self.event_shape} and "
                f"{other.event_shape}"
            )
        spread = other._whitened_squares(self._factor) - self.event_shape[0]
        distance = other._whitened_squares((self.loc - other.loc).unsqueeze(-1))
        return 0.5 * (spread + distance) + other._log_normalizer() - self._log_normalizer()

    def _whitened_squares(self, columns: Tensor) -> Tensor:
        """The sum of the squared Mahalanobis lengths of a matrix's columns."""
        return _C.triangular_solve(self._factor, columns, upper=False).square().sum([-2, -1])

    def _log_normalizer(self) -> Tensor:
        logarithms = self._factor.diagonal(0, -2, -1).log()
        return logarithms.sum(-1) + 0.5 * self.event_shape[0] * math.log(2 * math.pi)
