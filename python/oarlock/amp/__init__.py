"""Mixed precision, and checks of numerical values."""

from oarlock.amp import debugging
from oarlock.amp._support import is_bfloat16_supported, is_float16_supported
from oarlock.amp.auto_cast import (
    auto_cast,
    autocast,
    decorate,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_enabled,
)
from oarlock.amp.grad_scaler import GradScaler

__all__ = [
    "GradScaler",
    "auto_cast",
    "autocast",
    "debugging",
    "decorate",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
    "is_bfloat16_supported",
    "is_float16_supported",
]
