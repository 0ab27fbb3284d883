"""Functions of ``nn.functional``, with PyTorch's parameters and layouts."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._arguments import check_tensor, to_integer
from oarlock._C import Tensor, matmul
from oarlock._typing import Sizes
from oarlock.compat.nn.functional.sdpa import scaled_dot_product_attention
from oarlock.nn import functional as _F
from oarlock.tensor.compat_softmax import softmax

__all__ = ["linear", "pad", "scaled_dot_product_attention", "softmax", "unfold"]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``input @ weight.T + bias``, where ``weight`` is ``[out_features, in_features]``."""
    check_tensor("linear", weight, "weight")
    if weight.ndim == 2:
        return _F.linear(input, weight.t(), bias)
    product = matmul(input, weight, transpose_y=True)
    return product if bias is None else product + bias


def pad(
    input: Tensor, pad: Sequence[int] | Tensor, mode: str = "constant", value: float = 0.0
) -> Tensor:
    """Pads by a pair of widths for each axis, from the last one back.

    Modes other than "constant" pad all axes but the first one or two.
    """
    check_tensor("pad", input, "input")
    count = len(pad)
    if count % 2 or count > 2 * input.ndim:
        raise ValueError(f"pad: {count} widths are not pairs for axes of {list(input.shape)}")
    widths = [to_integer(width) for width in pad]
    if mode == "constant":
        widths += [0] * (2 * input.ndim - count)
        return _F.pad(input, widths, mode, value, pad_from_left_axis=False)
    if input.ndim == count // 2 + 1:
        return _F.pad(input.unsqueeze(0), widths, mode).squeeze(0)
    return _F.pad(input, widths, mode)


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """``nn.functional.unfold``, with the settings in PyTorch's order."""
    return _F.unfold(input, kernel_size, stride, padding, dilation)
