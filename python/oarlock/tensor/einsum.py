"""Einstein summation."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiplies the operands along axes that share a label, and sums over labels not kept.

    The equation has one subscript per operand, and then optionally `->` and the result's, as in
    `"bij,bjk->bik"`. Labels are letters, and case is ignored. `...` stands for the remaining axes,
    which broadcast. A label repeated within an operand takes a diagonal, and within the result
    makes one. Without `->`, the result has the labels that occur once, in alphabetical order.
    """
    return _C.einsum(equation, operands)
