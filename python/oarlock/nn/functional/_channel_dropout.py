"""Dropout of whole channels."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor


def _drop_channels(x: Tensor, p: float, training: bool, data_format: str, axes: str) -> Tensor:
    caller = f"dropout{len(axes)}d"
    formats = (f"NC{axes}", f"N{axes}C")
    if data_format not in formats:
        raise ValueError(f"{caller}: data_format must be in {formats}, got {quote(data_format)}")
    check_tensor(caller, x)
    if x.ndim != len(data_format):
        raise ValueError(f"{caller}: x must have {len(data_format)} axes, got {x.shape}")
    return _C.dropout(x, p, [0, data_format.index("C")], training)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zeroes each channel of each image with probability ``p``, and scales the others up."""
    return _drop_channels(x, p, training, data_format, "HW")


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """As ``dropout2d``, for volumes."""
    return _drop_channels(x, p, training, data_format, "DHW")
