"""Sharing memory with other libraries."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor
from oarlock.device._places import Place, moved, place_id

__all__ = ["from_dlpack", "to_dlpack"]


def _obstacle_to_sharing(array: np.ndarray[Any, Any]) -> str | None:
    if not array.dtype.isnative:
        return "is big-endian"
    if not array.flags.aligned:
        return "is not aligned"
    steps = (stride for stride, size in zip(array.strides, array.shape, strict=True) if size > 1)
    if array.size and array.itemsize and any(step % array.itemsize for step in steps):
        return "has strides that are not whole elements"
    return None


def _capsule_of(source: Any) -> Any:
    """Asks the producer here, so that its reason for a refusal reaches the caller."""
    if not hasattr(source, "__dlpack__") or isinstance(source, np.ndarray):
        return source  # Old versions of NumPy share read-only arrays only as buffers.
    try:
        return source.__dlpack__(max_version=(1, 0))
    except TypeError:  # A producer from before DLPack 1.0.
        return source.__dlpack__()


def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule on the memory of ``x``, which another library can take once."""
    check_tensor("to_dlpack", x)
    return (x if x.stop_gradient else x.detach()).__dlpack__()


def from_dlpack(
    dlpack: Any, *, device: Place | str | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor on the memory of a DLPack capsule, or of an object that has ``__dlpack__``.

    Read-only memory is copied, as is a big-endian or unaligned NumPy array, unless ``copy=False``
    makes that an error. Backward keeps a copy of any such value that it needs.
    """
    if isinstance(dlpack, np.ndarray) and (obstacle := _obstacle_to_sharing(dlpack)):
        if copy is False:
            raise ValueError(
                f"from_dlpack: the array {obstacle}, so it must be copied, and copy=False"
            )
        dlpack = dlpack.astype(dlpack.dtype.newbyteorder("="), order="C")
    if isinstance(dlpack, Tensor) and dlpack.stop_gradient and not _C.is_transformed():
        tensor = dlpack.detach()  # Shares the count of writes as well.
    else:
        tensor = _C.from_dlpack(_capsule_of(dlpack), copy is not False)
    if device is not None and place_id(device) != _C.place_of(tensor):
        if copy is False:
            raise ValueError(f"from_dlpack: the memory is not on {quote(device)}, and copy=False")
        return moved(tensor, place_id(device))
    return tensor.clone() if copy else tensor
