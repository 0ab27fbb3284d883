"""Looking up rows of a table."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor


@keyword_alias("input", "x")
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """The rows of ``weight`` at the integer ids ``x``, with shape ``[*x.shape, weight.shape[1]]``.

    The id ``padding_idx`` gives zeros and gets no gradient. With ``sparse``, a weight that is a
    leaf gets a row-sparse gradient, which holds only the rows that were looked up. ``max_norm``
    (with its ``norm_type``) and ``scale_grad_by_freq`` are not supported.
    """
    if max_norm is not None or scale_grad_by_freq:
        refuse_embedding_options(max_norm, scale_grad_by_freq)
    return _C.embedding(x, weight, padding_idx, sparse or False)


def refuse_embedding_options(max_norm: float | None, by_frequency: bool) -> None:
    if max_norm is not None:
        raise NotImplementedError(f"embedding: max_norm={max_norm} is not supported")
    if by_frequency:
        raise NotImplementedError("embedding: scale_grad_by_freq=True is not supported")
