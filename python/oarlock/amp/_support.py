"""Where mixed precision takes effect, and in which dtypes."""

from __future__ import annotations

import warnings

from oarlock import _C
from oarlock._arguments import quote
from oarlock._typing import DTypeLike
from oarlock.device._places import Place, place_id


def takes_effect(device: Place | str | None = None) -> bool:
    """Whether mixed precision is on there. As in Paddle, not on the CPU, where it is slower."""
    return place_id(device) != 0 or bool(_C.get_flag("FLAGS_amp_on_cpu"))


def warn_of_no_effect(name: str, stacklevel: int) -> None:
    warnings.warn(
        f"{name} has no effect while the device is the CPU, unless FLAGS_amp_on_cpu is set",
        stacklevel=stacklevel + 1,
    )


def name_of(dtype: DTypeLike) -> str:
    return dtype.lower() if isinstance(dtype, str) else str(_C.to_dtype(dtype)).rpartition(".")[2]


def half_dtype(dtype: DTypeLike, caller: str) -> str:
    if (name := name_of(dtype)) not in ("float16", "bfloat16"):
        raise ValueError(f"{caller}: dtype must be 'float16' or 'bfloat16', got {quote(dtype)}")
    return name


def is_float16_supported(device: Place | str | None = None) -> bool:
    """Whether ``auto_cast`` to float16 takes effect on that device, or the current one."""
    return takes_effect(device)


def is_bfloat16_supported(device: Place | str | None = None) -> bool:
    """Whether that device, or the current one, computes with bfloat16. All do."""
    place_id(device)
    return True
