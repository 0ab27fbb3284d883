"""Attention with the heads before the sequence."""

from __future__ import annotations

from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.nn.functional import sdpa


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """``nn.functional.scaled_dot_product_attention`` for ``[batch, heads, sequence, dim]``."""
    caller = "scaled_dot_product_attention"
    for name, operand in (("query", query), ("key", key), ("value", value)):
        check_tensor(caller, operand, name)
    if is_causal and attn_mask is not None:
        raise RuntimeError(f"{caller}: give attn_mask or is_causal, not both")
    operands = query.swapaxes(-3, -2), key.swapaxes(-3, -2), value.swapaxes(-3, -2)
    result = sdpa.scaled_dot_product_attention(
        *operands, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )
    return result.swapaxes(-3, -2)
