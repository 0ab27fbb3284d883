"""Distances as layers."""

from __future__ import annotations

from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
from oarlock._overrides import alias_of
from oarlock.nn.functional.distance import pairwise_distance
from oarlock.nn.layer.layers import Layer


class PairwiseDistance(Layer):
    """The p-norm of ``x - y + epsilon`` along the last axis."""

    eps = alias_of("epsilon")
    norm = alias_of("p")

    @keyword_alias("eps", "epsilon")
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self.p = p
        self.epsilon = epsilon
        self.keepdim = keepdim

    @keyword_alias("x1", "x")
    @keyword_alias("x2", "y")
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return pairwise_distance(x, y, self.p, self.epsilon, self.keepdim)

    def extra_repr(self) -> str:
        return f"p={self.p}"
