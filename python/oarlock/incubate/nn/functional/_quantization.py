"""The int8 output that some fused functions offer."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor


def quantized(x: Tensor, scale: float, round_type: int, highest: float, lowest: float) -> Tensor:
    """``x * scale * highest`` in int8, or ``x`` itself unless ``scale`` is positive.

    Ties round to even for ``round_type`` 0, and otherwise away from zero.
    """
    if scale <= 0:
        return x
    if not -128 <= lowest < highest <= 127:
        raise ValueError(f"the quantization bounds {lowest} and {highest} are no range of int8")
    scaled = x.astype("float32") * (scale * highest)
    nearest = _C.trunc(scaled + _C.sign(scaled) * 0.5)
    if round_type == 0:
        is_tie = _C.abs(nearest - scaled) == 0.5
        nearest = _C.where(is_tie, _C.trunc(nearest / 2) * 2, nearest)
    return _C.clip(nearest, lowest, highest).astype("int8")
