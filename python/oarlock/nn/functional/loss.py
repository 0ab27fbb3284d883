"""Losses that are other spellings of ``cross_entropy``."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._C import Tensor


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """The ``cross_entropy`` of each sample, with length 1 along ``axis``.

    With ``return_softmax``, the result is the pair of that and the softmax. ``ignore_index`` is for
    hard labels. The computation is stable in either ``numeric_stable_mode``.
    """
    ignored = -100 if soft_label else ignore_index
    loss = _C.cross_entropy(logits, label, None, ignored, "none", soft_label, axis)
    if loss.ndim < logits.ndim:
        loss = loss.unsqueeze(axis)
    return (loss, _C.softmax(logits, axis)) if return_softmax else loss
