"""Multi-head attention as PyTorch spells it."""

from __future__ import annotations

import math
from typing import Any

from oarlock import _C, nn
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.compat.nn._layers import Linear
from oarlock.compat.nn.functional import linear, scaled_dot_product_attention
from oarlock.nn import functional as F
from oarlock.nn.initializer import Constant, XavierNormal


def _additive(mask: Tensor, dtype: DTypeLike) -> Tensor:
    """Among bools, True hides a key."""
    if mask.dtype != _C.to_dtype("bool"):
        return mask.astype(dtype)
    return _C.zeros_like(mask, dtype).masked_fill(mask, -math.inf)


class MultiheadAttention(nn.Layer):
    """Attention in ``num_heads`` heads, between projections of the query, key and value.

    Inputs are ``[sequence, batch, features]``, or with ``batch_first`` the other way round, or have
    no batch. ``add_bias_kv`` appends a learned key and value, and ``add_zero_attn`` zeros.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=_C.get_default_dtype() if dtype is None else dtype)
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(
                f"MultiheadAttention: sizes must be positive, got {embed_dim} and {num_heads}"
            )
        if embed_dim % num_heads:
            raise AssertionError(f"MultiheadAttention: {num_heads} heads do not divide {embed_dim}")
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.batch_first = batch_first
        self.add_bias_kv = add_bias_kv
        self.add_zero_attn = add_zero_attn
        self._qkv_same_embed_dim = is_packed = self.kdim == self.vdim == embed_dim

        def made(is_wanted: bool, *shape: int, **options: Any) -> Any:
            return self.create_parameter(shape, bool(is_wanted), dtype, device=device, **options)

        self.in_proj_weight = made(is_packed, 3 * embed_dim, embed_dim)
        self.in_proj_bias = made(is_packed and bias, 3 * embed_dim, is_bias=True)
        self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = (
            made(not is_packed, embed_dim, width) for width in (embed_dim, self.kdim, self.vdim)
        )
        self.q_proj_bias, self.k_proj_bias, self.v_proj_bias = (
            made(not is_packed and bias, embed_dim, is_bias=True) for _ in range(3)
        )
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        if bias:
            Constant()(self.out_proj.bias)
        self.bias_k, self.bias_v = (
            made(add_bias_kv, 1, 1, embed_dim, default_initializer=XavierNormal()) for _ in range(2)
        )

    def _projections(self) -> list[tuple[Tensor, Tensor | None]]:
        if not self._qkv_same_embed_dim:
            return [
                (self.q_proj_weight, self.q_proj_bias),
                (self.k_proj_weight, self.k_proj_bias),
                (self.v_proj_weight, self.v_proj_bias),
            ]
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.split(3)
        return list(zip(self.in_proj_weight.split(3), biases, strict=True))

    def _heads(self, x: Tensor, learned: Tensor | None = None, adds_zeros: bool = False) -> Tensor:
        """From ``[batch, sequence, features]`` to ``[batch, heads, sequence, head_dim]``."""
        if learned is not None:
            x = _C.concat([x, learned.astype(x.dtype).expand([x.shape[0], 1, -1])], 1)
        if adds_zeros:
            x = F.pad(x, [0, 0, 0, 1, 0, 0])
        return x.reshape([0, 0, self.num_heads, self.head_dim]).swapaxes(1, 2)

    def _mask(
        self, q: Tensor, keys: int, padding: Tensor | None, mask: Tensor | None, is_causal: bool
    ) -> Tensor | None:
        """What to add to the scores of the given keys."""
        batch, heads, queries, _ = q.shape
        if mask is None and is_causal:
            mask = _C.ones([queries, keys], "bool").triu(1).to(q.place)
        if mask is not None:
            if list(mask.shape) not in (
                [queries, keys],
                [batch * heads, queries, keys],
                [batch, heads, queries, keys],
            ):
                raise ValueError(
                    f"MultiheadAttention: attn_mask {list(mask.shape)} does not fit "
                    f"{queries} queries and {keys} keys"
                )
            mask = _additive(mask, q.dtype).reshape(
                [-1, heads if mask.ndim > 2 else 1, queries, keys]
            )
        if padding is not None:
            padding = _additive(padding, q.dtype).reshape([batch, 1, 1, keys])
            mask = padding if mask is None else mask + padding
        return mask

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and with ``need_weights`` the weights: each head's, or their average.

        Masks are added to the scores; among bools, True hides a key. ``key_padding_mask`` is
        ``[batch, keys]``, and ``attn_mask`` is ``[queries, keys]`` or has that for each head of
        each sample. Without an ``attn_mask``, ``is_causal`` hides later keys.
        """
        is_batched = query.ndim == 3
        inputs = [query, key, value]
        if not (is_batched and self.batch_first):
            inputs = [x.swapaxes(0, 1) if is_batched else x.unsqueeze(0) for x in inputs]
        q, k, v = (linear(x, *pair) for x, pair in zip(inputs, self._projections(), strict=True))
        keys = k.shape[1]
        q = self._heads(q)
        k = self._heads(k, self.bias_k, self.add_zero_attn)
        v = self._heads(v, self.bias_v, self.add_zero_attn)
        mask = self._mask(q, keys, key_padding_mask, attn_mask, is_causal)
        if mask is not None and k.shape[2] > keys:
            mask = F.pad(mask, [0, k.shape[2] - keys, 0, 0])
        dropout = self.dropout if self.training else 0.0
        weights = None
        if need_weights:
            scores = _C.matmul(q * self.head_dim**-0.5, k, transpose_y=True)
            weights = F.dropout(F.softmax(scores if mask is None else scores + mask), dropout)
            mixed = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
        else:
            mixed = scaled_dot_product_attention(q, k, v, mask, dropout)
        result = self.out_proj(mixed.swapaxes(1, 2).flatten(2))
        if not is_batched:
            return result[0], None if weights is None else weights[0]
        return result if self.batch_first else result.swapaxes(0, 1), weights
