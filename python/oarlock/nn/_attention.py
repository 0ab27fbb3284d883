"""Attention with its projections and caches."""

from __future__ import annotations

from typing import Any, NamedTuple

import oarlock
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._parameter import FLOATING_DTYPES, ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn._common import Linear
from oarlock.nn._layer import Layer

_HEADS_FIRST = [0, 2, 1, 3]  # Its own inverse.


class Cache(NamedTuple):
    """The keys and values so far, ``[batch, heads, steps, head_dim]``. A call adds its own."""

    k: Tensor
    v: Tensor


class StaticCache(NamedTuple):
    """Keys and values that were projected once. A call uses them instead of its own."""

    k: Tensor
    v: Tensor


def _additive(mask: Tensor | None, dtype: Any) -> Tensor | None:
    if mask is None:
        return None
    if not isinstance(mask, Tensor):
        raise TypeError(f"an attention mask must be a Tensor, got {type(mask).__name__}")
    if mask.dtype not in FLOATING_DTYPES:
        mask = (mask.astype("float32") - 1) * 1e9
    return mask if mask.dtype == dtype else mask.astype(dtype)


class MultiHeadAttention(Layer):
    """Attention over ``[batch, steps, features]``, with ``dropout`` on its weights.

    ``kdim`` and ``vdim`` are the features of keys and values, if they are not ``embed_dim``.
    """

    Cache = Cache
    StaticCache = StaticCache

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads:
            raise AssertionError(f"cannot cut an embed_dim of {embed_dim} into {num_heads} heads")
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.dropout = dropout
        self.need_weights = need_weights
        self.head_dim = embed_dim // num_heads
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _heads(self, x: Tensor) -> Tensor:
        if x.ndim != 3:
            raise ValueError(f"attention takes [batch, steps, features], got {x.ndim} axes")
        return x.reshape([0, 0, self.num_heads, self.head_dim]).transpose(_HEADS_FIRST)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, ``[batch, heads, steps, head_dim]``."""
        return self._heads(self.k_proj(key)), self._heads(self.v_proj(value))

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> Any:
        """The queries, keys and values by heads, and with a ``cache`` also the next one."""
        q = self._heads(self.q_proj(query))
        if isinstance(cache, self.StaticCache):
            return q, cache.k, cache.v, cache
        k, v = self.compute_kv(key, value)
        if cache is None:
            return q, k, v
        if not isinstance(cache, self.Cache):
            raise TypeError(f"cache must come from gen_cache, got {type(cache).__name__}")
        k, v = oarlock.concat([cache.k, k], 2), oarlock.concat([cache.v, v], 2)
        return q, k, v, self.Cache(k, v)

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """A ``StaticCache`` of the projections, or a ``Cache`` of ``key`` and ``value`` as given.

        Without ``value``, the ``Cache`` is empty, and ``key`` gives only its batch size and dtype.
        """
        if type in (StaticCache, self.StaticCache):
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if type not in (Cache, self.Cache):
            raise ValueError(f"gen_cache: type must be Cache or StaticCache, got {quote(type)}")
        if value is not None:
            return self.Cache(key, value)
        shape = [key.shape[0], self.num_heads, 0, self.head_dim]
        return self.Cache(oarlock.zeros(shape, key.dtype), oarlock.zeros(shape, key.dtype))

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Returns the result; then the weights if ``need_weights``, and the next cache if any.

        ``key`` and ``value`` default to ``query``. ``attn_mask`` broadcasts to ``[batch, heads,
        queries, keys]``. Floats are added to the scores; False or an integer 0 hides a key.
        """
        sources = query, query if key is None else key, query if value is None else value
        if cache is None:
            q, k, v = self._prepare_qkv(*sources, cache)
        else:
            q, k, v, cache = self._prepare_qkv(*sources, cache)
        mask = _additive(attn_mask, q.dtype)
        dropout = self.dropout or 0.0
        extras: list[Any] = []
        if self.need_weights:
            scores = oarlock.matmul(q * self.head_dim**-0.5, k, transpose_y=True)
            weights = F.softmax(scores if mask is None else scores + mask)
            extras.append(F.dropout(weights, dropout, training=self.training))
            heads = oarlock.matmul(extras[0], v).transpose(_HEADS_FIRST)
        else:
            q, k, v = (x.transpose(_HEADS_FIRST) for x in (q, k, v))
            heads = F.scaled_dot_product_attention(q, k, v, mask, dropout, training=self.training)
        if cache is not None:
            extras.append(cache)
        result = self.out_proj(heads.flatten(2))
        return (result, *extras) if extras else result
