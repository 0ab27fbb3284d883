"""Norms, with the residual connection before them."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock.incubate.nn.functional._quantization import quantized


def _with_residual(
    x: Tensor, bias: Tensor | None, residual: Tensor | None, alpha: float = 1
) -> Tensor:
    if residual is None:
        return x  # As in Paddle, the bias belongs to the residual.
    total = _C.add(x, residual if alpha == 1 else residual * alpha)
    return total if bias is None else total + bias


def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None]:
    """The RMS norm of ``x + residual + bias`` from ``begin_norm_axis`` on, and that sum.

    Without a residual, ``x`` alone is normalized, and the second result is None.
    """
    total = _with_residual(x, bias, residual)
    out = _C.norm_with_statistics(total, norm_weight, norm_bias, epsilon, begin_norm_axis, False)[0]
    out = quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    return out, None if residual is None else total


def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """``rms_norm`` over the last axis."""
    out, _, factors = _C.norm_with_statistics(x, scale, None, epsilon, -1, False)
    return out, factors


def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """As ``fused_rms_norm`` for a layer norm, then each line's mean and 1 / standard deviation.

    The residual counts ``residual_alpha`` times. With neither ``norm_weight`` nor ``norm_bias``,
    nothing is normalized, and the sum is the first result.
    """
    total = _with_residual(x, bias, residual, residual_alpha)
    if norm_weight is None and norm_bias is None:
        out, means, factors = _C.clone(total), None, None
    else:
        out, means, factors = _C.norm_with_statistics(
            total, norm_weight, norm_bias, epsilon, begin_norm_axis
        )
    out = quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    return out, None if residual is None else total, means, factors
