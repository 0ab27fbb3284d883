"""Rotary position embedding."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._C import Tensor


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor, Any, Any]:
    """Turns pairs of features of ``q``, ``k`` and ``v``, each ``[batch, steps, heads, dim]``.

    With ``use_neox_rotary_style`` a pair is two neighbours, and otherwise one feature from each
    half. ``sin`` and ``cos`` are ``[steps, dim]`` or ``[1, steps, 1, dim]``, and get no gradient.
    Without them, pair i turns by ``rotary_emb_base ** (-2 * i / dim)`` at each step.
    """
    options = sin, cos, position_ids, use_neox_rotary_style, time_major, rotary_emb_base
    key, value = (None if x is None else _C.rotary_embedding(x, *options) for x in (k, v))
    return _C.rotary_embedding(q, *options), key, value
