"""Scaled dot-product attention."""

import numpy as np

from op_table import FLOAT, Caveat, Row, data, given


def attention(q, k, v, attn_mask=None, is_causal=False, scale=None):
    """The definition, on NumPy arrays."""
    k, v = (np.repeat(x, q.shape[-2] // x.shape[-2], axis=-2) for x in (k, v))
    q, k, v = (np.swapaxes(x, -2, -3) for x in (q, k, v))
    scores = q @ np.swapaxes(k, -1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if attn_mask is not None:
        scores = scores + (
            np.where(attn_mask, 0, -np.inf) if attn_mask.dtype == bool else attn_mask
        )
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    return np.swapaxes(weights / weights.sum(-1, keepdims=True) @ v, -2, -3)


def attention_row(label, *mask, also=(), **kwargs):
    return Row(
        f"F.scaled_dot_product_attention/{label}",
        lambda *operands: attention(*operands, **kwargs),
        [data(*shape, low=-1, high=1) for shape in [(2, 5, 4, 3), (2, 6, 2, 3), (2, 6, 2, 2)]]
        + list(mask),
        FLOAT,
        kwargs=kwargs,
        also=also,
    )


ATTENTION_SHAPES = [
    (5, 2, 4),
    (0, 5, 2, 4),
    (2, 0, 2, 4),
    [(2, 1, 4, 3), (2, 6, 2, 3), (2, 6, 2, 5)],
    [(2, 7, 1, 3), (1, 4, 1, 3), (1, 4, 1, 3)],
    [(1, 5, 2, 3), (1, 0, 2, 3), (1, 0, 2, 3)],
    (2, 150, 2, 20),
]


ROWS = [
    attention_row("plain", also=ATTENTION_SHAPES),
    attention_row("causal", is_causal=True, scale=0.7, also=ATTENTION_SHAPES),
    attention_row("bool mask", given(~np.eye(5, 6, 1, dtype=bool), "bool"), is_causal=True),
    attention_row("float mask", data(2, 1, 1, 6, grad=False)),
    attention_row("learned mask", data(4, 5, 6)),
]

CAVEATS = {
    Caveat.FIXED_INPUT: [
        # This is the fused path, and "learned mask" the other.
        "F.scaled_dot_product_attention/float mask",
    ],
}
