"""The distribution of Lewandowski, Kurowicka and Joe, over Cholesky factors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.distribution._arguments import check_positive, like, parameter
from oarlock.distribution.beta import Beta
from oarlock.distribution.distribution import Distribution


class LKJCholesky(Distribution):
    """Over the lower Cholesky factors of correlation matrices with ``dim`` rows.

    A correlation matrix has a density in proportion to its determinant to the power
    ``concentration - 1``. Both values of ``sample_method`` draw from this same law.
    """

    def __init__(
        self, dim: int = 2, concentration: Any = 1.0, sample_method: str = "onion"
    ) -> None:
        if not isinstance(dim, int):
            raise TypeError(f"LKJCholesky: dim must be an integer, got {quote(dim)}")
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be at least 2, got {dim}")
        if sample_method not in ("onion", "cvine"):
            raise ValueError(
                f"LKJCholesky: sample_method must be 'onion' or 'cvine', got {quote(sample_method)}"
            )
        self.dim, self.sample_method = dim, sample_method
        self.concentration = parameter("LKJCholesky", concentration)
        check_positive("LKJCholesky", "concentration", self.concentration)
        super().__init__(self.concentration.shape, (dim, dim))

    def sample(self, sample_shape: Sequence[int] = []) -> Tensor:
        """Each row is a point on a half sphere: its height, and then a uniform direction."""
        shape = self._extend_shape(sample_shape)
        half_rows, powers = self._row_parameters()
        heights = Beta(powers.detach(), half_rows).sample(sample_shape)
        heights = _C.concat([_C.ones([*shape[:-2], 1], heights.dtype), heights], -1)
        directions = _C.tril(_C.randn(shape, heights.dtype), -1)
        lengths = directions.norm(axis=-1, keepdim=True)
        directions = directions / _C.where(lengths > 0, lengths, 1)
        return directions * (1 - heights).sqrt().unsqueeze(-1) + _C.diag_embed(heights.sqrt())

    def log_prob(self, value: Tensor) -> Tensor:
        diagonal = like(value, self.concentration).diagonal(0, -2, -1)[..., 1:]
        half_rows, powers = self._row_parameters()
        normalizers = (
            half_rows * math.log(math.pi) + powers.lgamma() - (powers + half_rows).lgamma()
        )
        return (2 * (powers - 1) * diagonal.log() - normalizers).sum(-1)

    def _row_parameters(self) -> tuple[Tensor, Tensor]:
        """For each row i from 1 on, i / 2 and a: its squared diagonal is Beta(a, i / 2)."""
        half_rows = like(_C.arange(1, self.dim), self.concentration) / 2
        return half_rows, self.concentration.unsqueeze(-1) + (self.dim - 1) / 2 - half_rows
