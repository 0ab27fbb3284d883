"""Paddle's names for FlashAttention. They run our own attention, on any device and float dtype."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C import scaled_dot_product_attention as scaled_dot_product_attention
from oarlock.nn.functional._masked_attention import (
    Attention,
    band,
    both,
    check_integers,
    check_rank,
)

_BLOCK = 128  # The side of what one entry of a `block_mask` covers.


def _refuse(caller: str, **options: object) -> None:
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise NotImplementedError(f"{caller}: {name} is not supported")


def _dropout(caller: str, p: float, training: bool, offset: Tensor | None, rng_name: str) -> float:
    if not (training and p):
        return 0.0
    _refuse(caller, fixed_seed_offset=offset, rng_name=rng_name)
    return p


@contextlib.contextmanager
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> Iterator[None]:
    """Has no effect: one implementation serves every call."""
    yield


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Tensor, Tensor | None]:
    """Attention over ``[batch, steps, heads, dim]``, and its weights if ``return_softmax``.

    With ``causal``, query i sees keys 0 to i, as in ``scaled_dot_product_attention``.
    """
    check_rank("flash_attention", 4, query=query, key=key, value=value)
    p = _dropout("flash_attention", dropout, training, fixed_seed_offset, rng_name)
    if not return_softmax:
        out = scaled_dot_product_attention(query, key, value, None, p, causal, scale=softmax_scale)
        return out, None
    visible = _C.tril(_C.ones([query.shape[1], key.shape[1]], "bool")) if causal else None
    attention = Attention(query, key, value, visible, softmax_scale, p)
    weights = attention.weights()
    return attention.mix(weights), weights


def _unpack(caller: str, qkv: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    check_rank(caller, rank, qkv=qkv)
    if qkv.shape[-3] < 3:
        raise ValueError(f"{caller}: qkv must end in [3 or more, heads, dim]: {list(qkv.shape)}")
    return qkv[..., :-2, :, :].flatten(-3, -2), qkv[..., -2, :, :], qkv[..., -1, :, :]


def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """``flash_attention`` on ``[batch, steps, groups + 2, key heads, dim]``.

    The third axis has the groups of query heads, then the keys, then the values.
    """
    p = _dropout("flash_attn_qkvpacked", dropout, training, fixed_seed_offset, rng_name)
    return flash_attention(*_unpack("flash_attn_qkvpacked", qkv, 5), p, causal, return_softmax)


def _spans(
    caller: str, bounds: Tensor, total: int, pitch: int | None = None, used: Tensor | None = None
) -> list[range]:
    """The rows of each sequence. With a ``pitch``, they start that far apart."""
    check_integers(caller, 1, cu_seqlens=bounds)
    ends = bounds.tolist()
    spans = [range(*pair) for pair in itertools.pairwise(ends)]
    if pitch is not None:
        spans = [
            range(i * pitch, i * pitch + span.stop - span.start) for i, span in enumerate(spans)
        ]
    edges = [0, *(edge for span in spans for edge in (span.start, span.stop)), total]
    if not ends or edges != sorted(edges):
        raise ValueError(f"{caller}: cu_seqlens {ends} do not cut {total} rows into sequences")
    if used is None:
        return spans
    check_integers(caller, 1, seqused=used)
    counts = used.tolist()
    if len(counts) != len(spans) or any(
        not 0 <= n <= len(s) for n, s in zip(counts, spans, strict=True)
    ):
        raise ValueError(f"{caller}: seqused {counts} do not fit cu_seqlens {ends}")
    return [span[:count] for span, count in zip(spans, counts, strict=True)]


def _cut(x: Tensor, spans: list[range]) -> list[Tensor]:
    """One split, so that the gradient is joined once. Each piece gets a batch axis."""
    edges = [0, *(edge for span in spans for edge in (span.start, span.stop)), x.shape[0]]
    return _C.split(x.unsqueeze(0), [b - a for a, b in itertools.pairwise(edges)], 1)[1::2]


class _Ragged:
    """Attention within each of the sequences that lie end to end in ``[rows, heads, dim]``."""

    def __init__(
        self,
        caller: str,
        operands: Sequence[Tensor],
        queries: list[range],
        keys: list[range],
        reach: Sequence[int],
        **options: Any,
    ) -> None:
        query, key, value = operands
        if len(queries) != len(keys) or key.shape[0] != value.shape[0]:
            raise ValueError(
                f"{caller}: {len(queries)} sequences of queries meet {len(keys)} of keys, "
                f"and {key.shape[0]} keys have {value.shape[0]} values"
            )
        self._spans, self._like = queries, (query, value)
        pieces = zip(_cut(query, queries), _cut(key, keys), _cut(value, keys), strict=True)
        self._each = [
            Attention(q, k, v, band(q.shape[1], k.shape[1], *reach), **options)
            for q, k, v in pieces
        ]

    def result(self) -> Tensor:
        query, value = self._like
        blank = _C.zeros([1, query.shape[1], value.shape[2]], query.dtype)
        return self._join([each.result()[0] for each in self._each], blank)

    def log_normalizers(self) -> Tensor:
        blank = _C.zeros([1, self._like[0].shape[1]], "float32")
        return self._join([each.log_normalizers()[0].T for each in self._each], blank).T

    def _join(self, results: list[Tensor], blank: Tensor) -> Tensor:
        """Rows outside every sequence are ``blank``."""
        parts, row = [], 0
        for span, result in zip(self._spans, results, strict=True):
            parts += [_C.repeat_interleave(blank, span.start - row, 0), result.astype(blank.dtype)]
            row = span.stop
        return _C.concat([*parts, _C.repeat_interleave(blank, self._like[0].shape[0] - row, 0)])


def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """Attention within sequences that lie end to end in ``[rows, heads, dim]``, and None.

    ``cu_seqlens`` have the rows where they start, and where the last one ends. With ``causal``, a
    sequence's last query sees all its keys, and each query before it one fewer.
    """
    caller = "flash_attn_unpadded"
    check_rank(caller, 3, query=query, key=key, value=value)
    _refuse(caller, return_softmax=return_softmax)
    p = _dropout(caller, dropout, training, fixed_seed_offset, rng_name)
    queries = _spans(caller, cu_seqlens_q, query.shape[0])
    keys = _spans(caller, cu_seqlens_k, key.shape[0])
    reach = -1, 0 if causal else -1
    ragged = _Ragged(caller, (query, key, value), queries, keys, reach, scale=scale, dropout=p)
    return ragged.result(), None


def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """``flash_attn_unpadded`` on ``[rows, groups + 2, key heads, dim]``.

    With ``varlen_padded``, each sequence is padded to ``max_seqlen``, and the padding gives zeros.
    """
    caller = "flash_attn_varlen_qkvpacked"
    operands = _unpack(caller, qkv, 4)
    _refuse(caller, return_softmax=return_softmax)
    p = _dropout(caller, dropout, training, fixed_seed_offset, rng_name)
    queries, keys = (
        _spans(caller, bounds, qkv.shape[0], int(longest) if varlen_padded else None)
        for bounds, longest in [(cu_seqlens_q, max_seqlen_q), (cu_seqlens_k, max_seqlen_k)]
    )
    reach = -1, 0 if causal else -1
    return _Ragged(caller, operands, queries, keys, reach, scale=scale, dropout=p).result(), None


def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> tuple[Tensor, Tensor]:
    """As ``flash_attn_unpadded``, with the log of each softmax's divisor, ``[heads, rows]``.

    ``seqused`` shorten the sequences. A query sees ``window_size`` keys before and after its own
    place, or all for -1. Scores are squashed to within ``softcap``, unless that is 0.
    """
    caller = "flash_attention_v3_varlen"
    check_rank(caller, 3, query=query, key=key, value=value)
    _refuse(caller, qv=qv, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    queries = _spans(caller, cu_seqlens_q, query.shape[0], used=seqused_q)
    keys = _spans(caller, cu_seqlens_k, key.shape[0], used=seqused_k)
    before, after = window_size
    reach = before, 0 if causal else after
    options = {"scale": softmax_scale, "softcap": softcap}
    ragged = _Ragged(caller, (query, key, value), queries, keys, reach, **options)
    return ragged.result(), ragged.log_normalizers()


flash_attn_varlen_func = flash_attention_v3_varlen


def _outside_ranges(bounds: Tensor, queries: int, key: Tensor, causal: bool) -> Tensor:
    """Which queries may see each key, given the ranges of those that may not."""
    check_integers("flashmask_attention", 4, startend_row_indices=bounds)
    batch, heads, keys, count = bounds.shape
    counts = (1, 2) if causal else (2, 4)
    if (
        (batch, keys) != tuple(key.shape[:2])
        or heads not in (1, key.shape[2])
        or count not in counts
    ):
        raise ValueError(
            f"flashmask_attention: startend_row_indices of shape {list(bounds.shape)} must be "
            f"[batch, 1 or heads, keys, one of {counts}], for keys of shape {list(key.shape)}"
        )
    row = _C.arange(queries).unsqueeze(1)
    before = [row < edge for edge in _C.unbind(bounds.astype("int64").unsqueeze(2), -1)]
    if count == 1:
        return before[0]
    if count == 4:
        return (before[0] | ~before[1]) & (before[2] | ~before[3])
    return before[0] | ~before[1] if causal else before[0] & ~before[1]


def _within_blocks(blocks: Tensor, queries: int, keys: int) -> Tensor:
    check_integers("flashmask_attention", 4, block_mask=blocks)
    if list(blocks.shape[2:]) != [-(-size // _BLOCK) for size in (queries, keys)]:
        raise ValueError(
            f"flashmask_attention: a block_mask of shape {list(blocks.shape)} does not cover "
            f"{queries} queries and {keys} keys with blocks of {_BLOCK}"
        )
    rows = _C.index_select(blocks != 0, _C.arange(queries) // _BLOCK, 2)
    return _C.index_select(rows, _C.arange(keys) // _BLOCK, 3)


def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: int | Sequence[int] | None = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Tensor | None = None,
) -> Any:
    """Attention in which each key is hidden from ranges of queries.

    ``startend_row_indices`` is ``[batch, 1 or key heads, keys, n]``. With ``causal`` it has where
    the range starts, and perhaps where it ends. Otherwise it has the start of one that runs to the
    last query and the end of one that runs from the first, or both ends of two. ``window_size``
    limits how far a query sees before and after itself. The last query and the last key coincide.
    """
    caller = "flashmask_attention"
    check_rank(caller, 4, query=query, key=key, value=value)
    _refuse(caller, return_seed_offset=return_seed_offset)
    p = _dropout(caller, dropout, training, fixed_seed_offset, rng_name)
    queries, keys = query.shape[1], key.shape[1]
    window = -1 if window_size is None else window_size
    before, after = window if isinstance(window, Sequence) else (window, window)
    visible = band(queries, keys, before, 0 if causal else after)
    masks = []
    if startend_row_indices is not None:
        masks.append(_outside_ranges(startend_row_indices, queries, key, causal))
    if block_mask is not None:
        masks.append(_within_blocks(block_mask, queries, keys))
    for mask in masks:
        groups = query.shape[2] // mask.shape[1] if mask.shape[1] > 1 else 1
        visible = both(visible, _C.repeat_interleave(mask, groups, 1) if groups > 1 else mask)
    attention = Attention(query, key, value, visible, softmax_scale, p)
    out = attention.result()
    return [out, attention.log_normalizers()] if return_softmax_lse else out
