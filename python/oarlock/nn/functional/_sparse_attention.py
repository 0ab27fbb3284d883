"""Attention with a sparse pattern."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.functional._masked_attention import Attention, check_integers, check_rank


def _pattern(offsets: Tensor, columns: Tensor, keys: int) -> Tensor:
    """The dense form of compressed rows. Entries past the last offset fall in a spare row."""
    batch, heads, entries = columns.shape
    queries = offsets.shape[2] - 1
    entry = _C.arange(entries).expand([batch, heads, entries])
    rows = _C.searchsorted(offsets[..., 1:].astype("int64"), entry, right=True)
    visible = _C.zeros([batch, heads, queries + 1, keys], "bool")
    sample, head = _C.arange(batch)[:, None, None], _C.arange(heads)[:, None]
    # Beyond the keys, a negative column is an error and does not count from the end.
    visible[sample, head, rows, _C.where(columns < 0, columns - keys, columns)] = True
    return visible[:, :, :-1]


def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention over ``[batch, heads, steps, dim]``, to the keys that compressed rows list.

    A zero also hides a key in ``key_padding_mask``, ``[batch, keys]``, or in ``attn_mask``,
    ``[queries, keys]``. It takes the time and memory of dense attention with a mask.
    """
    caller, offsets, columns = "sparse_attention", sparse_csr_offset, sparse_csr_columns
    check_rank(caller, 4, query=query, key=key, value=value)
    check_integers(caller, 3, sparse_csr_offset=offsets, sparse_csr_columns=columns)
    batch, heads, queries, _ = query.shape
    if offsets.shape != [batch, heads, queries + 1] or columns.shape[:2] != [batch, heads]:
        raise ValueError(
            f"{caller}: offsets of shape {list(offsets.shape)} and columns of shape "
            f"{list(columns.shape)} do not serve queries of shape {list(query.shape)}"
        )
    visible = _pattern(offsets, columns, key.shape[2])
    if key_padding_mask is not None:
        check_rank(caller, 2, key_padding_mask=key_padding_mask)
        visible = visible & (key_padding_mask != 0)[:, None, None]
    if attn_mask is not None:
        check_rank(caller, 2, attn_mask=attn_mask)
        visible = visible & (attn_mask != 0)
    query, key, value = (x.transpose([0, 2, 1, 3]) for x in (query, key, value))
    return Attention(query, key, value, visible).result().transpose([0, 2, 1, 3]).contiguous()
