"""What the flash and sparse forms of attention share. Operands are [batch, steps, heads, dim]."""

from __future__ import annotations

import math
from dataclasses import dataclass

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.tensor.attribute import is_integer

_HEADS_FIRST = [0, 2, 1, 3]


def check_rank(caller: str, rank: int, **tensors: Tensor) -> None:
    for name, x in tensors.items():
        check_tensor(caller, x, name)
        if x.ndim != rank:
            raise ValueError(f"{caller}: {name} must have {rank} axes, got shape {list(x.shape)}")


def check_integers(caller: str, rank: int, **tensors: Tensor) -> None:
    check_rank(caller, rank, **tensors)
    for name, x in tensors.items():
        if not is_integer(x):
            raise TypeError(f"{caller}: {name} must hold integers, got {x.dtype}")


def both(first: Tensor | None, second: Tensor) -> Tensor:
    """Where both masks hold. None holds everywhere."""
    return second if first is None else first & second


def band(queries: int, keys: int, before: int, after: int) -> Tensor | None:
    """The keys near each query, if the last ones of both coincide. A negative reach is endless."""
    if before < 0 and after < 0:
        return None
    ahead = _C.arange(keys) - _C.arange(queries).unsqueeze(1) - (keys - queries)
    visible = ahead >= -before if before >= 0 else None
    return both(visible, ahead <= after) if after >= 0 else visible


def _by_query_head(x: Tensor, query: Tensor) -> Tensor:
    heads, shared = query.shape[2], x.shape[2]
    if shared == 0 or heads % shared:
        raise ValueError(f"attention: {heads} query heads cannot share {shared} key heads")
    return _C.repeat_interleave(x, heads // shared, 2).transpose(_HEADS_FIRST)


@dataclass
class Attention:
    """Attention to the keys that are ``visible``. A query that sees none gives zeros."""

    query: Tensor
    key: Tensor
    value: Tensor
    visible: Tensor | None = None
    scale: float | None = None
    dropout: float = 0.0
    softcap: float = 0.0

    def result(self) -> Tensor:
        if self.softcap:
            return self.mix(self.weights())
        shown, sees = self._shown()
        out = _C.scaled_dot_product_attention(
            self.query, self.key, self.value, shown, self.dropout, scale=self.scale
        )
        return out if sees is None else out * sees.transpose(_HEADS_FIRST).astype(out.dtype)

    def weights(self) -> Tensor:
        """``[batch, heads, queries, keys]``, after dropout."""
        shown, sees = self._shown()
        weights = _C.dropout(_C.softmax(self._scores(shown)), self.dropout)
        return weights if sees is None else weights * sees.astype(weights.dtype)

    def mix(self, weights: Tensor) -> Tensor:
        return _C.matmul(weights, _by_query_head(self.value, self.query)).transpose(_HEADS_FIRST)

    def log_normalizers(self) -> Tensor:
        """``[batch, heads, queries]`` in float32, without a gradient."""
        return _C.logsumexp(self._scores(self.visible).detach().astype("float32"), -1)

    def _shown(self) -> tuple[Tensor | None, Tensor | None]:
        """A mask that leaves no softmax empty, and the queries whose results count."""
        if self.visible is None:
            return None, None
        visible = self.visible if self.visible.ndim == 4 else self.visible[None, None]
        sees = visible.any(-1, keepdim=True)
        return visible | ~sees, sees

    def _scores(self, visible: Tensor | None) -> Tensor:
        scale = max(self.query.shape[3], 1) ** -0.5 if self.scale is None else self.scale
        query = self.query.transpose(_HEADS_FIRST) * scale
        scores = _C.matmul(query, _by_query_head(self.key, self.query), transpose_y=True)
        if self.softcap:
            scores = _C.tanh(scores / self.softcap) * self.softcap
        return scores if visible is None else _C.masked_fill(scores, ~visible, -math.inf)
