"""Sorting tokens by the experts of a mixture, and back."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.nn.functional._masked_attention import check_integers, check_rank
from oarlock.tensor.creation import to_tensor


def _rows_or_zeros(x: Tensor, rows: Tensor) -> Tensor:
    """``x[rows]``, where -1 gives zeros."""
    return _C.concat([x, _C.zeros([1, *x.shape[1:]], x.dtype)])[rows]


def _check_routes(caller: str, routes: Tensor, tokens: int, experts: int) -> None:
    check_integers(caller, 2, expert_routemap_topk=routes)
    if routes.shape[0] != tokens:
        raise ValueError(f"{caller}: {tokens} tokens have routes of shape {list(routes.shape)}")
    if ((routes < -1) | (routes >= experts)).any():
        raise ValueError(f"{caller}: a route is outside [-1, {experts})")


def moe_permute(
    hidden_states: Tensor,
    scale: Tensor | None,
    expert_routemap_topk: Tensor,
    expert_prob_topk: Tensor,
    num_experts: int,
    tokens_per_expert: Sequence[int],
    padding_alignment: int,
    do_gather: bool = True,
    using_ue8m0_scale: bool = False,
    return_expert_indices: bool = False,
    override_buffer_size: int = -1,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Copies each token to a row of every expert that it is routed to; -1 is no route.

    An expert's rows are padded with zeros to a multiple of ``padding_alignment``. It returns the
    rows; each token's row at each expert, or -1; the rows' probabilities; their rows of ``scale``;
    and with ``return_expert_indices`` their experts. Without ``do_gather``, the first is empty.
    """
    caller, routes = "moe_permute", expert_routemap_topk
    check_rank(caller, 2, hidden_states=hidden_states, expert_prob_topk=expert_prob_topk)
    if scale is not None:
        check_rank(caller, 2, scale=scale)
    tokens = hidden_states.shape[0]
    _check_routes(caller, routes, tokens, num_experts)
    if expert_prob_topk.shape != routes.shape or padding_alignment < 1:
        raise ValueError(
            f"{caller}: needs probabilities of shape {list(routes.shape)} and a positive "
            f"alignment, got {list(expert_prob_topk.shape)} and {padding_alignment}"
        )
    experts = _C.arange(num_experts)
    matches = routes.astype("int64").unsqueeze(2) == experts
    chosen = matches.any(1)
    counts = chosen.sum(0).tolist()
    room = counts if override_buffer_size >= 0 else list(tokens_per_expert)
    sizes = [-(-count // padding_alignment) * padding_alignment for count in room]
    *starts, total = itertools.accumulate(sizes, initial=0)
    if len(room) != num_experts or any(a > b for a, b in zip(counts, room, strict=True)):
        raise ValueError(f"{caller}: tokens_per_expert is {room}, but the routes give {counts}")
    if 0 <= override_buffer_size < total:
        raise ValueError(f"{caller}: {total} rows do not fit in {override_buffer_size}")
    places = chosen.astype("int64").cumsum(0) - 1 + to_tensor(starts, "int64")
    row_map = _C.where(chosen, places, -1)

    def by_row(values: Tensor, blank: int) -> Tensor:
        rows = _C.full([max(total, override_buffer_size) + 1], blank, values.dtype)
        rows[row_map] = values  # What has no row lands on the spare one.
        return rows[:-1]

    sources = by_row(_C.arange(tokens).unsqueeze(1), -1)
    results = (
        _rows_or_zeros(hidden_states, sources) if do_gather else hidden_states[:0].clone(),
        row_map.astype("int32"),
        by_row(_C.where(matches, expert_prob_topk.unsqueeze(2), 0).sum(1), 0),
        _C.zeros([0], "float32") if scale is None else _rows_or_zeros(scale, sources),
    )
    return (*results, by_row(experts, -1).astype("int32")) if return_expert_indices else results


def moe_unpermute(
    hidden_states_unzipped: Tensor,
    zipped_expertwise_rowmap: Tensor,
    expert_routemap_topk: Tensor,
    token_prob_unzipped: Tensor,
    total_zipped_tokens: int,
    num_experts: int,
    using_mix_precision: bool = True,
    using_weighted_combine: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Sums each token's rows from ``moe_permute``, and gives its routes' probabilities back.

    With ``using_weighted_combine`` those weigh the rows. With ``using_mix_precision``, 16-bit rows
    are summed in float32.
    """
    caller, rows, row_map = "moe_unpermute", hidden_states_unzipped, zipped_expertwise_rowmap
    check_rank(caller, 2, hidden_states_unzipped=rows)
    check_tensor(caller, token_prob_unzipped, "token_prob_unzipped")
    check_integers(caller, 2, zipped_expertwise_rowmap=row_map)
    _check_routes(caller, expert_routemap_topk, total_zipped_tokens, num_experts)
    if row_map.shape != [total_zipped_tokens, num_experts] or token_prob_unzipped.size != len(rows):
        raise ValueError(
            f"{caller}: {total_zipped_tokens} tokens, {num_experts} experts and {len(rows)} rows "
            f"have a map of shape {list(row_map.shape)} and {token_prob_unzipped.size} weights"
        )
    if ((row_map < -1) | (row_map >= len(rows))).any():
        raise ValueError(f"{caller}: the map has a row outside [-1, {len(rows)})")
    routes = expert_routemap_topk.astype("int64")
    places = _C.where(routes < 0, -1, _C.take_along_axis(row_map.astype("int64"), routes, 1))
    probabilities = _rows_or_zeros(token_prob_unzipped.flatten(), places)
    dtype = "float32" if using_mix_precision and rows.element_size() == 2 else rows.dtype
    copies = _rows_or_zeros(rows, places).astype(dtype)
    if using_weighted_combine:
        copies = copies * probabilities.astype(dtype).unsqueeze(2)
    return copies.sum(1).astype(rows.dtype), probabilities
