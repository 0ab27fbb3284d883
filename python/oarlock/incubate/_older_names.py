"""Functions that Paddle has since moved, or spells otherwise."""

from __future__ import annotations

from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor
from oarlock.geometric import send_u_recv


def graph_send_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    pool_type: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """An older form of ``geometric.send_u_recv``."""
    return send_u_recv(x, src_index, dst_index, pool_type, out_size)


def identity_loss(x: Tensor, reduction: str | int = "none") -> Tensor:
    """x as a loss: its "sum" (or 0), its "mean" (or 1), or with "none" (or 2) a copy."""
    check_tensor("identity_loss", x)
    match reduction.lower() if isinstance(reduction, str) else reduction:
        case "sum" | 0:
            return x.sum()
        case "mean" | 1:
            return x.mean()
        case "none" | 2:
            return x.clone()
    raise TypeError(f"identity_loss: reduction must be sum, mean or none, got {quote(reduction)}")
