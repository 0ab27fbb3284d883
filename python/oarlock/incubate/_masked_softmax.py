"""Softmaxes of attention scores, ``[batch, heads, queries, keys]``."""

from __future__ import annotations

import math

from oarlock import _C
from oarlock._C import Tensor
from oarlock.nn.functional._masked_attention import check_rank
from oarlock.tensor.attribute import is_floating_point


def softmax_mask_fuse(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """``softmax(x + mask)`` over the keys. The mask gets no gradient."""
    check_rank("softmax_mask_fuse", 4, x=x, mask=mask)
    return _C.softmax(x + mask.detach().astype(x.dtype))


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """The softmax over the keys, in which query i sees keys 0 to i."""
    check_rank("softmax_mask_fuse_upper_triangle", 4, x=x)
    later = _C.triu(_C.ones(x.shape[2:], "bool"), 1)
    return _C.softmax(_C.masked_fill(x, later, -math.inf) if is_floating_point(x) else x)
