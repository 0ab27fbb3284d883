"""Running each op in the precision that suits it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from oarlock import _C
from oarlock._arguments import quote
from oarlock._casting import casting
from oarlock._typing import DTypeLike
from oarlock.amp._support import half_dtype, takes_effect, warn_of_no_effect
from oarlock.device._places import Place, place_id

_LEVELS = ("O0", "OD", "O1", "O2")  # In the order of C++'s enum.


def _names(role: str, given: Iterable[str] | None) -> list[str]:
    names = [given] if isinstance(given, str) else list(given or ())
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"auto_cast: {role} holds the names of ops, not {name!r}")
    return names


@contextlib.contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Iterable[str] | None = None,
    custom_black_list: Iterable[str] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """Casts the operands of this thread's ops, in a ``with`` block or a decorated function.

    Products, convolutions and the ops of ``custom_white_list`` run in ``dtype``, and those of
    ``custom_black_list`` in float32. At level "O1" so do sums, exponentials and losses, and at "OD"
    all others. The rest run in float32 if an operand is; at "O2" without ``use_promote``, in
    ``dtype``. "O0", or ``enable=False``, switches an outer block off.
    """
    if not isinstance(level, str) or level.upper() not in _LEVELS:
        raise ValueError(f"auto_cast: level must be 'O0', 'OD', 'O1' or 'O2', got {quote(level)}")
    policy = _C.cast_policy(
        _LEVELS.index(level.upper()) if enable else 0,
        half_dtype(dtype, "auto_cast") if enable else "float16",
        _names("custom_white_list", custom_white_list),
        _names("custom_black_list", custom_black_list),
        bool(use_promote),
    )
    if policy is not None and not takes_effect():
        warn_of_no_effect("auto_cast", stacklevel=3)
        policy = None
    if policy is not None and (recorder := _C.recorder()) is not None:
        recorder.refuse("enters auto_cast, whose casts a program cannot hold")
    with casting(policy):
        yield


def is_autocast_enabled(device_type: Place | str | None = None) -> bool:
    """Whether this thread's ops cast their operands now. That holds for all devices or none."""
    place_id(device_type)
    return _C.current_cast_policy() is not None


def get_autocast_dtype(device_type: Place | str | None = None) -> str:
    """The 16-bit dtype that this thread casts to; "float16" if it does not cast."""
    place_id(device_type)
    policy = _C.current_cast_policy()
    return "float16" if policy is None else policy.dtype
